"""How `derive` builds a robot's M and V: as Poisson series, which never need simplifying."""
