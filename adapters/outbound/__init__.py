"""Outgoing HTTP requests and their secrets, shared by the runners and the notifiers."""
