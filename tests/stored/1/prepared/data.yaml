names:
  0: dent
  1: crack
