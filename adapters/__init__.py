"""The ports, implemented on real things. No adapter imports another."""
