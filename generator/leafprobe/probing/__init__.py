"""Cover the key space with probes, and put them in order. Nothing here touches a database."""
