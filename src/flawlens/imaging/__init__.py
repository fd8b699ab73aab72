"""Pictures and regions on them: decoding, the one pass over a set, image steps and repeat shots."""
