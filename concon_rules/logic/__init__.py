"""Rules: what they mean, how they read in English, and how they compare.

term       a test of one attribute: a word such as color=red, a set of values, or a range of numbers
pattern    terms that one object must pass together: "red cube"
condition  something that is true or false of a scene, such as a `Count` of the objects that match a pattern
absence    a negated condition
clause     conditions joined by AND
formula    clauses joined by OR (disjunctive normal form), as a plain tuple that compares by its wording
rule       a simplified formula with its vocabulary, which compares by meaning

`terms` and `conditions` each have one protocol, and a file for each kind.
"""
