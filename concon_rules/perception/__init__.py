"""Images to objects, by self-training from a geometric teacher. Knows nothing of rules.

A run knows only the `protocol`. Its `provider` chooses the `cnn`, a `pretrained` detector, or a user's `custom`
perceiver. `doubts` and `drawing` serve the percepts of any. The `cnn` settles a `world`, has the `teacher` label what
it can, trains its `networks` on batches from `augmentation`, and ends with an `inspection` of each image.

canvas       the square of `camera.SIDE` pixels on which every image is laid
world        the camera, and the sizes, colours, materials and shapes that objects have
preset       CLEVR's world, which is known beforehand
half-extent  half an object's width, in the world's units. Its radius is the same in pixels
circle       an object's x, y and radius
blob         a connected region of an image, which may be one object
outline      a convex silhouette, as its support function
teacher      the geometry that labels the easy objects
sprite       an object cut out at a fixed scale. Those kept for later tasks are the cut-outs
matte        how far an object covers each pixel
albedo       an object's own colour, before any lighting
doubt        the detections of low confidence, for each object seen
"""
