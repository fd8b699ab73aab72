"""What any job needs to run a user's model.

A `Model` goes from pixels to an answer, and `Inference` takes one through a set of images. An `OnnxModel` has three
parts: preprocessing, a forward pass and a `Decoder`. A new kind of answer needs only a new decoder.
"""
