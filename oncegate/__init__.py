"""Let other systems, people and devices start your jobs safely."""
