"""How far a score can be trusted. Evals are the sample; repetitions of one are not independent."""
