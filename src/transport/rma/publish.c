#include "transport/rma/publish.h"

#include <stdlib.h>

#include "transport/rma/origin.h"
#include "transport/rma/totals.h"

/* A word of GPU memory with adds that are unpublished. */
struct word {
	struct hash_node node; /* by address */
	struct list in_group;  /* among the due or the free ones */
	struct place place;
	uint64_t sum; /* of the adds that no store has taken yet */
	bool has_sum, is_claimed;
	struct list adders, stored; /* links whose add is in the sum, or in the store */
	struct rma_request request; /* its load or store through the NIC */
};

/*
 * Several groups may reach one word, each from its own thread. A word is claimed from its load to
 * the end of its store. Words that share a claim only delay each other.
 */
static atomic_bool claims[4093];

static atomic_bool *claim_of(const struct word *word)
{
	return &claims[word->node.key / sizeof(uint64_t) % LENGTH(claims)];
}

static void release_claim(struct word *word)
{
	if (word->is_claimed)
		atomic_store_explicit(claim_of(word), false, memory_order_release);
	word->is_claimed = false;
}

static struct word *create_word(struct group *group, struct place place, uint64_t address)
{
	struct word *word = list_is_empty(&group->free_words)
				    ? malloc(sizeof(*word))
				    : owner_of(list_pop(&group->free_words), struct word, in_group);

	if (!word) {
		group_fail(group, NULL, (struct failure){ .cause = CAUSE_NO_MEMORY });
		return NULL;
	}
	word->place = place;
	word->sum = 0;
	word->is_claimed = false;
	list_init(&word->adders);
	list_init(&word->stored);
	hash_insert(&group->words, &word->node, address);
	list_append(&group->due_words, &word->in_group);
	group_defer(group);
	return word;
}

bool publish_add(struct link *link, struct window *window, uint64_t offset, uint64_t value)
{
	struct group *group = link->group;
	char *address = window->region->start + offset;

	if (link->target.word && link->target.word->node.key != (uintptr_t)address)
		return false;
	if (!window->region->on_gpu) {
		__atomic_fetch_add((uint64_t *)address, value, __ATOMIC_RELEASE);
		return true;
	}

	struct hash_node *node = hash_find(&group->words, (uintptr_t)address, NULL);
	struct word *word =
		node ? owner_of(node, struct word, node)
		     : create_word(group, (struct place){ window, offset }, (uintptr_t)address);

	if (!word)
		return false;
	word->sum += value;
	word->has_sum = true;
	if (!window->totals) {
		link->target.word = word;
		list_remove(&link->target.in_word);
		list_append(&word->adders, &link->target.in_word);
	}
	return true;
}

static uint64_t *total_of(const struct word *word)
{
	const struct totals *totals = word->place.window->totals;

	return totals ? &totals->words[word->place.offset / sizeof(uint64_t)] : NULL;
}

/* Returns the value to store. An add that comes later needs a load of its own. */
static ALWAYS_INLINE uint64_t take_sum(struct word *word, uint64_t old_value)
{
	uint64_t value = old_value + word->sum, *total = total_of(word);

	if (total)
		*total = value;
	word->sum = 0;
	word->has_sum = false;
	while (!list_is_empty(&word->adders))
		list_append(&word->stored, list_pop(&word->adders));
	return value;
}

static ALWAYS_INLINE void end_store(struct group *group, struct word *word)
{
	release_claim(word);
	while (!list_is_empty(&word->stored)) {
		struct list *node = list_pop(&word->stored);

		owner_of(node, struct link, target.in_word)->target.word = NULL;
		list_append(&group->unblocked, node);
	}
	if (!word->has_sum)
		hash_remove(&group->words, &word->node);
	list_append(word->has_sum ? &group->due_words : &group->free_words, &word->in_group);
}

static void start_loopback(struct group *group, struct word *word, enum rma_kind kind,
			   uint64_t value, void (*finished)(struct rma_request *request))
{
	word->request = (struct rma_request){
		.link = group->loopback,
		.kind = kind,
		.remote = word->place,
		.value = value,
		.size = sizeof(value),
		.finished = finished,
	};
	origin_start(&word->request);
}

static void stored(struct rma_request *request)
{
	end_store(request->link->group, owner_of(request, struct word, request));
	group_defer(request->link->group);
}

static void loaded(struct rma_request *request)
{
	struct word *word = owner_of(request, struct word, request);

	start_loopback(request->link->group, word, RMA_STORE, take_sum(word, request->value),
		       stored);
}

static void publish(struct group *group, struct word *word)
{
	const uint64_t *total = total_of(word);
	char *view = word->place.window->view.bytes;

	if (view) {
		volatile uint64_t *mapped = (uint64_t *)(view + word->place.offset);

		*mapped = take_sum(word, total ? *total : cpu_view_load(view + word->place.offset));
		cpu_view_flush_stores();
		end_store(group, word);
	} else if (total) {
		start_loopback(group, word, RMA_STORE, take_sum(word, *total), stored);
	} else {
		start_loopback(group, word, RMA_LOAD, 0, loaded);
	}
}

bool publish_due(struct group *group)
{
	bool progressed = false;

	list_for_each_safe(node, &group->due_words) {
		struct word *word = owner_of(node, struct word, in_group);

		if (atomic_exchange_explicit(claim_of(word), true, memory_order_acquire)) {
			group_defer(group);
			continue;
		}
		word->is_claimed = progressed = true;
		list_remove(node);
		publish(group, word);
	}
	return progressed;
}

struct search {
	const struct window *window;
	bool has_found;
};

static void look_for_window(struct hash_node *node, void *argument)
{
	struct search *search = argument;

	search->has_found |= owner_of(node, struct word, node)->place.window == search->window;
}

bool publish_is_pending(struct group *group, const struct window *window)
{
	struct search search = { window, false };

	hash_visit(&group->words, look_for_window, &search);
	return search.has_found;
}

static void give_up(struct hash_node *node, void *unused)
{
	release_claim(owner_of(node, struct word, node));
}

void publish_stop(struct group *group)
{
	hash_visit(&group->words, give_up, NULL);
}

static void free_word(struct hash_node *node, void *unused)
{
	free(owner_of(node, struct word, node));
}

void publish_destroy(struct group *group)
{
	publish_stop(group);
	hash_visit(&group->words, free_word, NULL);
	hash_destroy(&group->words);
	list_for_each_safe(node, &group->free_words)
		free(owner_of(node, struct word, in_group));
}
