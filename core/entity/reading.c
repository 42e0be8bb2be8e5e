#include "core/entity/reading.h"

#include <utlist.h>

#include "core/base/hash.h"
#include "core/base/intervals.h"
#include "core/base/memory.h"
#include "core/entity/key.h"
#include "core/entity/state.h"

/* The shapes that share a kind and a first property, which is how an entity finds them. */
struct read_topic {
    uint64_t hash;
    struct read_shape *shapes;
    UT_hash_handle hh;
};

struct read_shape {
    struct index *index; /* Stays empty: it is the copy of the shape. */
    struct interval *tree;
    size_t range_count; /* In the tree or not. */
    struct read_topic *topic;
    struct read_shape *prev, *next;
};

struct read_range {
    struct interval interval; /* First, so that a search can find the rest. */
    bool in_tree;             /* It leaves once it is hit, so no later write pays for it. */
    struct read_shape *shape;
    struct reading *reading;
    struct read_range *next;
    char bounds[];
};

static uint64_t topic_hash(const struct namespace *namespace, struct slice kind,
                           struct slice property)
{
    return hash_bytes(property, namespace_hash(namespace, kind));
}

static struct read_topic *find_topic(const struct namespace *namespace, uint64_t hash)
{
    struct read_topic *topic;
    HASH_FIND_BYHASHVALUE(hh, namespace->read_topics, &hash, sizeof hash, (unsigned)hash, topic);
    return topic;
}

static struct read_topic *obtain_topic(struct namespace *namespace, const struct index_shape *shape)
{
    uint64_t hash = topic_hash(namespace, shape->kind,
                               shape->column_count ? shape->columns[0].property : SLICE(""));
    struct read_topic *topic = find_topic(namespace, hash);
    if (topic) return topic;
    topic = memory_alloc_zeroed(sizeof *topic);
    if (!topic) return NULL;
    topic->hash = hash;
    HASH_ADD_BYHASHVALUE(hh, namespace->read_topics, hash, sizeof hash, (unsigned)hash, topic);
    if (HASH_ADDED(topic)) return topic;
    memory_free(topic);
    return NULL;
}

static void tidy_topic(struct namespace *namespace, struct read_topic *topic)
{
    if (topic->shapes) return;
    HASH_DEL(namespace->read_topics, topic);
    memory_free(topic);
}

static struct read_shape *obtain_shape(struct namespace *namespace,
                                       const struct index_shape *wanted)
{
    struct read_topic *topic = obtain_topic(namespace, wanted);
    if (!topic) return NULL;
    struct read_shape *shape;
    DL_FOREACH (topic->shapes, shape)
        if (index_shape_equal(&shape->index->shape, wanted)) return shape;

    shape = memory_alloc(sizeof *shape);
    if (shape) *shape = (struct read_shape){.index = index_new(wanted), .topic = topic};
    if (shape && shape->index) {
        DL_APPEND(topic->shapes, shape);
        return shape;
    }
    memory_free(shape);
    tidy_topic(namespace, topic);
    return NULL;
}

static void release_shape(struct namespace *namespace, struct read_shape *shape)
{
    if (--shape->range_count) return;
    DL_DELETE(shape->topic->shapes, shape);
    tidy_topic(namespace, shape->topic);
    index_free(shape->index);
    memory_free(shape);
}

size_t reading_add(struct reading *reading, struct namespace *namespace,
                   const struct index_shape *shape, struct slice low, struct slice high)
{
    size_t size = sizeof(struct read_range) + low.size + high.size;
    struct read_range *range = memory_alloc(size);
    if (!range) return 0;
    *range = (struct read_range){.in_tree = true, .reading = reading};
    range->interval.low = (struct slice){range->bounds, low.size};
    range->interval.high = (struct slice){range->bounds + low.size, high.size};
    slice_copy(slice_copy(range->bounds, low), high);

    pthread_mutex_lock(&namespace->watchers_lock);
    range->shape = obtain_shape(namespace, shape);
    if (range->shape) {
        range->shape->range_count++;
        intervals_insert(&range->shape->tree, &range->interval);
    }
    namespace_unlock_watchers(namespace);
    if (!range->shape) {
        memory_free(range);
        return 0;
    }
    LL_PREPEND(reading->ranges, range);
    /* It may come to be the last that keeps its shape and topic. */
    return size + sizeof *range->shape + sizeof(struct read_topic) +
           index_memory(range->shape->index);
}

static void leave_tree(struct read_range *range)
{
    if (range->in_tree) intervals_remove(&range->shape->tree, &range->interval);
    range->in_tree = false;
}

void reading_clear(struct reading *reading, struct namespace *namespace)
{
    while (reading->ranges) {
        struct read_range *range = reading->ranges;
        reading->ranges = range->next;
        pthread_mutex_lock(&namespace->watchers_lock);
        leave_tree(range);
        release_shape(namespace, range->shape);
        namespace_unlock_watchers(namespace);
        memory_free(range);
    }
}

static void hit(struct interval *interval)
{
    struct read_range *range = (struct read_range *)interval;
    range->reading->outdated = true;
    leave_tree(range);
}

static bool notice_row(void *context, struct slice row)
{
    const struct read_shape *shape = context;
    for (struct interval *found; (found = intervals_find(shape->tree, row));) hit(found);
    return true;
}

/* An entity whose rows cannot be built is taken to be in every range. */
static void notice_shape(struct read_shape *shape, struct slice key, const struct fields *fields)
{
    const struct index_shape *columns = &shape->index->shape;
    struct buffer scratch = {0};
    bool judged = row_load_fits(index_load(columns, key, fields)) &&
                  index_each_row(columns, key, fields, &scratch, notice_row, shape);
    buffer_free(&scratch);
    while (!judged && shape->tree) hit(shape->tree);
}

static void notice_topic(const struct namespace *namespace, struct slice kind,
                         struct slice property, struct slice key, const struct fields *fields)
{
    const struct read_topic *topic = find_topic(namespace, topic_hash(namespace, kind, property));
    for (struct read_shape *shape = topic ? topic->shapes : NULL; shape; shape = shape->next)
        if (shape->tree && slice_equal(shape->index->shape.kind, kind))
            notice_shape(shape, key, fields);
}

static void notice_entity(const struct namespace *namespace, struct slice key,
                          const struct fields *fields)
{
    struct slice kind = key_last(key).kind;
    notice_topic(namespace, SLICE(""), SLICE(""), key, fields);
    notice_topic(namespace, kind, SLICE(""), key, fields);
    for (size_t i = 0; i < fields->count; i++)
        notice_topic(namespace, kind, fields->items[i].name, key, fields);
}

void readings_notice(struct namespace *namespace, const struct change *change)
{
    if (!namespace->read_topics) return;
    if (change->fields_before) notice_entity(namespace, change->key, change->fields_before);
    if (change->fields_after) notice_entity(namespace, change->key, change->fields_after);
}
