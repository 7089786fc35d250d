#include "cluster/peers.h"

#include <arpa/inet.h>

#include "inventory/names.h"

const char *subnet_around(const struct facts *facts, const char *address)
{
    STRLIST_EACH(network, facts->networks) {
        struct subnet subnet;
        if (!str_starts(network, str_format("%s/", address)) || !subnet_parse(network, &subnet) ||
            subnet.prefix == 32)
            continue;
        uint32_t first = htonl(subnet.address & subnet.mask);
        char text[INET_ADDRSTRLEN];
        inet_ntop(AF_INET, &first, text, sizeof(text));
        return str_format("%s/%ld", text, subnet.prefix);
    }
    return address;
}

bool sources_hold(struct strlist sources, const char *address)
{
    SCRATCH(scratch);
    STRLIST_EACH(source, sources) {
        struct subnet subnet;
        if (subnet_or_address_parse(source, &subnet) && subnet_holds(subnet, address))
            return true;
    }
    return false;
}

bool peer_shuts_out(const struct peer *peer, const char *address)
{
    SCRATCH(scratch);
    return peer->admits && !str_equal(peer->address, address) &&
           !sources_hold(str_words(peer->admits), address);
}
