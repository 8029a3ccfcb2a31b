"""What sends the deliveries of the outbox, one module for each kind of receiver."""
