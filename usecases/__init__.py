"""What the gate does, as plain functions over the ports."""
