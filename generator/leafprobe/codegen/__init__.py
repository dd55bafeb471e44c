"""From a probe plan to the SQL text that installs its functions."""
