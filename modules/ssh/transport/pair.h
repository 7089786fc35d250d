/* Two sockets connected to each other. These return 0, or -1 with errno set. */
#pragma once

int pair_local(int ends[2]);
int pair_tcp(int ends[2]); /* on loopback */
