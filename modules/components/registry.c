#include "components/component.h"

#define ADDRESS_OF(name) &component_##name,
static const struct component *const components[] = {COMPONENTS(ADDRESS_OF) NULL};

const struct component *nth_component(size_t position)
{
    return components[position];
}

const struct addon_type *addon_type_after(const struct addon_type *previous)
{
    EACH_COMPONENT(component) {
        if (!previous && component->addon.key)
            return &component->addon;
        if (previous == &component->addon)
            previous = NULL;
    }
    return NULL;
}

struct requirements host_requirements(const struct step_context *ctx)
{
    struct requirements requirements = {0};
    EACH_COMPONENT(component) {
        if (component->requires)
            (component->requires)(ctx, &requirements);
    }
    return requirements;
}

void require_source(struct strlist *urls, const struct step_context *ctx, enum source source)
{
    strlist_add(urls, str_format("%s/", mirror_url(ctx->cluster, source)));
}

void require_image(struct requirements *requirements, const struct step_context *ctx,
                   const char *image)
{
    strlist_add(&requirements->images, mirror_image(ctx->cluster, image));
}

bool on_any_host(const struct step_context *ctx)
{
    (void)ctx;
    return true;
}

int needs_no_download(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)plan, (void)err;
    return 0;
}
