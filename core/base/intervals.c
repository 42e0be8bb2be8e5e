/* A search tree by `low`, then by address, and a heap by a hash of the address. */
#include "core/base/intervals.h"

#include "core/base/hash.h"

enum { LEFT, RIGHT };

static uint64_t priority(const struct interval *interval)
{
    uintptr_t address = (uintptr_t)interval;
    return hash_bytes((struct slice){(const char *)&address, sizeof address}, 0);
}

static unsigned side_for(const struct interval *interval, const struct interval *top)
{
    int order = slice_compare(interval->low, top->low);
    return order ? order > 0 : (uintptr_t)interval > (uintptr_t)top;
}

static struct interval *measure(struct interval *top)
{
    top->reach = &top->high;
    for (unsigned side = LEFT; side <= RIGHT; side++) {
        const struct interval *child = top->children[side];
        if (child && slice_compare(*child->reach, *top->reach) > 0) top->reach = child->reach;
    }
    return top;
}

void intervals_insert(struct interval **set, struct interval *interval)
{
    struct interval *top = *set;
    if (!top) {
        interval->children[LEFT] = interval->children[RIGHT] = NULL;
        *set = measure(interval);
        return;
    }
    unsigned side = side_for(interval, top);
    intervals_insert(&top->children[side], interval);
    struct interval *child = top->children[side];
    if (priority(child) > priority(top)) {
        top->children[side] = child->children[!side];
        child->children[!side] = measure(top);
        top = child;
    }
    *set = measure(top);
}

static struct interval *join(struct interval *left, struct interval *right)
{
    if (!left || !right) return left ? left : right;
    if (priority(left) > priority(right)) {
        left->children[RIGHT] = join(left->children[RIGHT], right);
        return measure(left);
    }
    right->children[LEFT] = join(left, right->children[LEFT]);
    return measure(right);
}

void intervals_remove(struct interval **set, struct interval *interval)
{
    struct interval *top = *set;
    if (top == interval) {
        *set = join(top->children[LEFT], top->children[RIGHT]);
        return;
    }
    intervals_remove(&top->children[side_for(interval, top)], interval);
    measure(top);
}

struct interval *intervals_find(struct interval *set, struct slice point)
{
    while (set && (slice_compare(point, set->low) < 0 || slice_compare(point, set->high) >= 0)) {
        /* If one on the left ends after the point yet misses it, all on the right start too late.
         */
        struct interval *left = set->children[LEFT];
        set = left && slice_compare(point, *left->reach) < 0 ? left : set->children[RIGHT];
    }
    return set;
}
