"""What leaves through a command: reports, digests, exports and snapshots."""
