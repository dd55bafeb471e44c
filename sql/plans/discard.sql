-- A change of settings does not by itself make the server plan again.
DISCARD PLANS
