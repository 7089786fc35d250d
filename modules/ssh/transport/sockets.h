/* Sockets on this machine. These return -1, with errno set, on failure. */
#pragma once

/* Listens on the loopback address. A `*port` of 0 becomes a free one. `flags` are socket()'s. */
int loopback_listen(int *port, int flags);
/* Two sockets connected to each other. */
int pair_local(int ends[2]);
int pair_tcp(int ends[2]); /* on loopback */
