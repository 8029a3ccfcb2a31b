"""The store on PostgreSQL: one transaction for each write, from any number of machines."""
