#include "ssh/transport/gate.h"

#include "base/crypto.h"

enum {
    PLACES_FOR_ONE = 8,
    PLACES = 1024,
    HOLD_LIMIT = SECONDS(3),
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static uint64_t last_serial;
static struct place {
    char gateway[17]; /* the start of its hash */
    millis until;
    uint64_t serial;
} places[PLACES];

static struct place *free_place(const struct place *wanted)
{
    struct place *found = NULL;
    size_t taken = 0;
    millis now = clock_now();
    for (struct place *place = places; place < places + PLACES; place++)
        if (place->until <= now)
            found = place;
        else
            taken += strcmp(place->gateway, wanted->gateway) == 0;
    return taken < PLACES_FOR_ONE ? found : NULL;
}

struct gate_pass gate_enter(const char *gateway)
{
    struct place wanted, *place;
    snprintf(wanted.gateway, sizeof(wanted.gateway), "%.16s", sha256_hex(gateway));
    pthread_mutex_lock(&lock);
    while (!(place = free_place(&wanted)))
        clock_wait(&freed, &lock, 100);
    wanted.until = clock_now() + HOLD_LIMIT;
    wanted.serial = ++last_serial;
    *place = wanted;
    pthread_mutex_unlock(&lock);
    return (struct gate_pass){(size_t)(place - places), wanted.serial};
}

void gate_leave(struct gate_pass pass)
{
    pthread_mutex_lock(&lock);
    if (places[pass.place].serial == pass.serial)
        places[pass.place].until = 0;
    pthread_cond_broadcast(&freed);
    pthread_mutex_unlock(&lock);
}
