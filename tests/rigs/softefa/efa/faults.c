#include "faults.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fabric.h"
#include "softefa.h"

enum { BLOCK_PERIOD_US = 2000 };

static const char *const fault_names[] = {
#define X(name) #name,
	FOR_EACH_FAULT(X)
#undef X
};

static bool changes_link(enum fault fault)
{
	return fault <= FAULT_strong;
}

static bool is_control_verb(enum fault fault)
{
	return fault >= FAULT_alloc_pd;
}

static int default_code(enum fault fault)
{
	return fault == FAULT_completion || fault == FAULT_lost_ack ? STATUS_UNRESPONSIVE : EIO;
}

static bool parse_value(const char *text, long *value)
{
	char *end;

	for (int error = 1; error <= EHWPOISON; error++) {
		const char *name = strerrorname_np(error);

		if (name && !strcmp(name, text)) {
			*value = error;
			return true;
		}
	}
	*value = strtol(text, &end, 0);
	return *text && !*end && *value >= 0;
}

static bool parse_option(char *text, struct fault_rule *rule)
{
	const char *key = strsep(&text, "=");
	long value;

	if (!text || !parse_value(text, &value))
		return false;
	if (!strcmp(key, "host") && value < MAX_HOSTS)
		rule->host = value;
	else if (!strcmp(key, "nic") && value < MAX_NICS)
		rule->nic = value;
	else if (!strcmp(key, "after"))
		rule->after = value;
	else if (!strcmp(key, "count"))
		rule->count = value;
	else if (!strcmp(key, "ms"))
		rule->not_before = now_ns() + value * 1000000;
	else if (!strcmp(key, "block") && value && is_control_verb(rule->fault))
		rule->block_ns = value * 1000000;
	else if ((!strcmp(key, "errno") || !strcmp(key, "status")) && value)
		rule->code = value;
	else
		return false;
	return true;
}

static bool parse_rule(char *text, int default_host, struct fault_rule *rule)
{
	const char *name = strsep(&text, ":");
	size_t fault = 0;

	while (strcmp(name, fault_names[fault]) != 0)
		if (++fault == LENGTH(fault_names))
			return false;
	*rule = (struct fault_rule){
		.fault = fault,
		.host = default_host,
		.nic = ANY,
		.after = ANY,
		.count = -1,
	};
	while (text)
		if (!parse_option(strsep(&text, ":"), rule))
			return false;
	if (!rule->code && !rule->block_ns)
		rule->code = default_code(rule->fault);
	return true;
}

static bool store_rule(const struct fault_rule *rule)
{
	uint32_t slot = 0;

	while (slot < fabric->rules_used && fabric->rules[slot].count)
		slot++;
	if (slot == MAX_RULES)
		return false;
	fabric->rules[slot] = *rule;
	if (slot == fabric->rules_used)
		fabric->rules_used++;
	return true;
}

static void clear_rules(int host)
{
	for (uint32_t i = 0; i < fabric->rules_used; i++)
		if (host == ANY || fabric->rules[i].host == host)
			fabric->rules[i].count = 0;
	for (int each = 0; each < MAX_HOSTS; each++)
		for (int i = 0; i < fabric->nic_count[each] && (host == ANY || host == each); i++)
			fabric->nics[each][i].clearings++;
}

int faults_add(const char *rules, int default_host, int only_host)
{
	char *copy = strdup(rules), *rest = copy;
	bool ok = copy;

	while (ok && rest) {
		char *text = strsep(&rest, ", \n");
		struct fault_rule rule;

		if (*text && (ok = parse_rule(text, default_host, &rule)) &&
		    (only_host == ANY || rule.host == only_host)) {
			if (rule.fault == FAULT_clear)
				clear_rules(rule.host);
			else
				ok = store_rule(&rule);
		}
		faults_update_links(NULL);
	}
	free(copy);
	return ok ? 0 : -1;
}

int softefa_inject(const char *rules)
{
	int result;

	fabric_enter();
	result = faults_add(rules, own_host, ANY);
	fabric_unlock();
	return result;
}

static bool covers(const struct fault_rule *rule, int host, int index)
{
	return (rule->host == ANY || rule->host == host) &&
	       (rule->nic == ANY || rule->nic == index);
}

static bool event_triggers(struct fault_rule *rule, const struct nic *nic)
{
	if (!covers(rule, nic_host(nic), nic_index(nic)) || now_ns() < rule->not_before)
		return false;
	if (rule->after <= 0)
		return true;
	rule->after--;
	return false;
}

static void block(const struct nic *nic, uint64_t nanoseconds)
{
	uint64_t end = now_ns() + nanoseconds;
	uint32_t clearings = nic->clearings;

	fabric_unlock();
	while (now_ns() < end && nic->clearings == clearings)
		usleep(BLOCK_PERIOD_US);
	fabric_enter();
}

int fault_code(struct nic *nic, enum fault fault)
{
	for (uint32_t i = 0; i < fabric->rules_used; i++) {
		struct fault_rule *rule = &fabric->rules[i];

		if (!rule->count || rule->fault != fault || !event_triggers(rule, nic))
			continue;
		if (rule->count > 0)
			rule->count--;
		nic->count.faults_fired++;

		int code = rule->code; /* The slot may change hands while the verb blocks. */
		if (rule->block_ns)
			block(nic, rule->block_ns);
		return code;
	}
	return 0;
}

static void change_link(struct nic *nic, enum fault fault)
{
	static const enum link states[] = {
		[FAULT_up] = LINK_UP,
		[FAULT_down] = LINK_DOWN,
		[FAULT_hang] = LINK_HUNG,
	};

	if (fault == FAULT_weak || fault == FAULT_strong)
		nic->is_weak = fault == FAULT_weak;
	else
		nic->link = states[fault];
}

static void change_links(const struct fault_rule *rule)
{
	for (int host = 0; host < MAX_HOSTS; host++)
		for (int i = 0; i < MAX_NICS; i++)
			if (covers(rule, host, i))
				change_link(&fabric->nics[host][i], rule->fault);
}

void faults_update_links(struct nic *posted_on)
{
	for (uint32_t i = 0; i < fabric->rules_used; i++) {
		struct fault_rule *rule = &fabric->rules[i];

		if (!rule->count || !changes_link(rule->fault))
			continue;
		if (rule->after == ANY ? now_ns() >= rule->not_before
				       : posted_on && event_triggers(rule, posted_on)) {
			change_links(rule);
			rule->count = 0;
		}
	}
}
