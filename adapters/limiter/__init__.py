"""Rate limits: in this process, or shared through Redis."""
