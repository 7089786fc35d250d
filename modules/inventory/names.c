#include "inventory/names.h"

#include <arpa/inet.h>
#include <ctype.h>

bool made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* Kubernetes' names begin and end with a letter or a digit. */
static bool is_word(const char *text, const char *characters, size_t longest)
{
    size_t length = strlen(text);
    return made_of(text, characters) && length <= longest && isalnum((unsigned char)*text) &&
           isalnum((unsigned char)text[length - 1]);
}

bool is_dns_label(const char *text)
{
    return is_word(text, LOWER_CASE DIGITS "-", LONGEST_LABEL);
}

static bool is_domain(const char *text, size_t longest)
{
    return is_word(text, LOWER_CASE DIGITS "-.", longest) && !str_contains(text, "..") &&
           !str_contains(text, ".-") && !str_contains(text, "-.");
}

/* A Node's name is also the value of its kubernetes.io/hostname label, hence the short limit. */
bool is_node_name(const char *text)
{
    return is_domain(text, LONGEST_LABEL);
}

bool is_label_value(const char *text)
{
    return !*text || is_word(text, ALPHANUMERIC "-_.", LONGEST_LABEL);
}

bool is_label_key(const char *text)
{
    const char *slash = strchr(text, '/'), *name = slash ? slash + 1 : text;
    if (slash && !is_domain(str_copy_bytes(text, (size_t)(slash - text)), LONGEST_DOMAIN))
        return false;
    return *name && is_label_value(name);
}

/* Directory services give out names such as ada@example.com. */
bool is_user_name(const char *text)
{
    return made_of(text, ALPHANUMERIC "-_.@") && *text != '-' && strlen(text) <= LONGEST_DOMAIN;
}

bool ipv4_parse(const char *text, uint32_t *address)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, text, &parsed) != 1)
        return false;
    *address = ntohl(parsed.s_addr);
    return true;
}

bool is_ipv4(const char *text)
{
    return text && ipv4_parse(text, &(uint32_t){0});
}

bool subnet_parse(const char *text, struct subnet *subnet)
{
    struct strlist parts = str_split(text, '/');
    if (parts.count != 2 || !ipv4_parse(parts.items[0], &subnet->address) ||
        !str_to_long(parts.items[1], &subnet->prefix) || *parts.items[1] == '0' ||
        subnet->prefix < 1 || subnet->prefix > 32)
        return false;
    subnet->mask = UINT32_MAX << (32 - subnet->prefix);
    return true;
}

bool subnet_or_address_parse(const char *text, struct subnet *subnet)
{
    return text && subnet_parse(strchr(text, '/') ? text : str_format("%s/32", text), subnet);
}

bool subnets_overlap(struct subnet a, struct subnet b)
{
    return !((a.address ^ b.address) & a.mask & b.mask);
}

bool subnet_holds(struct subnet subnet, const char *address)
{
    struct subnet one = {.mask = UINT32_MAX};
    return address && ipv4_parse(address, &one.address) && subnets_overlap(subnet, one);
}

static const char *ipv6_normalize(const char *text)
{
    struct in6_addr parsed;
    char normal[INET6_ADDRSTRLEN];
    if (inet_pton(AF_INET6, text, &parsed) != 1)
        return NULL;
    return str_copy(inet_ntop(AF_INET6, &parsed, normal, sizeof(normal)));
}

const char *address_normalize(const char *text)
{
    if (strchr(text, ':'))
        return ipv6_normalize(text);
    if (made_of(text, DIGITS "."))
        return is_ipv4(text) ? text : NULL;
    bool valid = made_of(text, ALPHANUMERIC "-_.") && *text != '-' && *text != '.' &&
                 !str_contains(text, "..") && strlen(text) <= LONGEST_DOMAIN;
    return valid ? str_lower(text) : NULL;
}

const char *address_default_name(const char *address)
{
    struct in6_addr parsed;
    if (inet_pton(AF_INET6, address, &parsed) != 1)
        return str_copy_bytes(address, strlen(address) - str_ends(address, "."));

    struct strbuf name = {0};
    strbuf_add(&name, "ip6");
    for (size_t i = 0; i < sizeof(parsed.s6_addr); i += 2)
        strbuf_addf(&name, "-%x", (unsigned)parsed.s6_addr[i] << 8 | parsed.s6_addr[i + 1]);
    return strbuf_text(&name);
}

static const char *without_ipv6_brackets(const char *host)
{
    if (*host != '[' || !str_ends(host, "]"))
        return host;
    return str_or(ipv6_normalize(str_copy_bytes(host + 1, strlen(host) - 2)), host);
}

/* The one colon outside brackets. With more than one, the host is IPv6 and there is no port. */
static const char *port_colon(const char *host)
{
    const char *colon = NULL;
    bool inside = false;
    for (const char *c = host; *c; c++) {
        inside = *c == '[' || (inside && *c != ']');
        if (*c != ':' || inside)
            continue;
        if (colon)
            return NULL;
        colon = c;
    }
    return colon;
}

const char *endpoint_parse(const char *text, struct endpoint *endpoint)
{
    const char *at = strrchr(text, '@'), *host = at ? at + 1 : text, *colon = port_colon(host);
    *endpoint = (struct endpoint){
        .user = at ? str_copy_bytes(text, (size_t)(at - text)) : NULL,
        .host = without_ipv6_brackets(colon ? str_copy_bytes(host, (size_t)(colon - host)) : host),
    };
    if (at && !is_user_name(endpoint->user))
        return "the part before '@' is not a user name";
    if (colon && (!str_to_long(colon + 1, &endpoint->port) || endpoint->port < 1 ||
                  endpoint->port > HIGHEST_PORT))
        return "the part after ':' is not a port from 1 to 65535";
    return NULL;
}
