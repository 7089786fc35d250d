/* The syntax of names and addresses. */
#pragma once

#include <stdint.h>

#include "base/str.h"

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS

#define NOT_A_NODE_NAME "cannot be a Node's name, which has at most 63 letters, digits, '-' and '.'"

enum {
    LONGEST_LABEL = 63,
    LONGEST_DOMAIN = 253,
    USUAL_SSH_PORT = 22,
    HIGHEST_PORT = 65535
};

/* Not empty, and without any other character. */
bool made_of(const char *text, const char *characters);

bool is_dns_label(const char *text);
bool is_node_name(const char *text);
bool is_label_key(const char *text);
bool is_label_value(const char *text);
bool is_user_name(const char *text);
bool is_ipv4(const char *text); /* accepts NULL */
bool ipv4_parse(const char *text, uint32_t *address);

struct subnet {
    uint32_t address, mask;
    long prefix;
};

bool subnet_parse(const char *text, struct subnet *subnet);
/* The same, but a bare address is a /32. False for NULL. */
bool subnet_or_address_parse(const char *text, struct subnet *subnet);
bool subnets_overlap(struct subnet a, struct subnet b);
bool subnet_holds(struct subnet subnet, const char *address); /* false unless it is IPv4 */

/* An IP address or a host name in canonical form, or NULL if it is neither. */
const char *address_normalize(const char *text);
/* What a host at this normalized address is called when it is given no name. */
const char *address_default_name(const char *address);

struct endpoint {
    const char *user; /* may be NULL */
    const char *host; /* not yet checked: it may be a range */
    long port;        /* may be 0 */
};

/* Splits [user@]host[:port], where IPv6 before a port is in brackets. Returns an error or NULL. */
const char *endpoint_parse(const char *text, struct endpoint *endpoint);
