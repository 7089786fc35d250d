# A restart with a file that dockerd refuses would leave Docker down.
dockerd --validate
