"""The store on PostgreSQL: any number of machines write at once, under row locks."""
