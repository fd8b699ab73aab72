# Written by flawlens, 2e63def9b8f0
train: images
val: images
names:
  0: dent
  1: crack
