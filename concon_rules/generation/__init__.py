"""`generate`: new confounded benchmarks.

`benchmark` checks a `recipe`, reads its `problem`, and writes out its `plan`. The `sampler` picks objects, `rejection`
whole scenes, and `worlds` places and draws them.
"""
