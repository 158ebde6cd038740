/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Peers as sites write them, for the policy and for every verb. rdmatune-policy(5) has the forms.
 */
#pragma once

#include "base/address.h"
#include "base/hostlist.h"
#include "table/table.h"

#define PEER_LIST_MAX 262144 /* in one text or host file */
#define HOST_FILE_BYTES_MAX (16 << 20)

enum peer_form : uint8_t {
	PEER_ADDRESS, /* an IP address or a GID */
	PEER_PREFIX,
	PEER_GUID,
	PEER_NAME, /* not looked up */
};

struct peer_item {
	enum peer_form form;
	struct table_key key;		  /* its kind, address and prefix; zero for a name */
	char name[HOSTLIST_ITEM_MAX + 1]; /* in lower case */
	char zone[16];			  /* the interface after "%", or "" */
	bool host_bits;			  /* a prefix was written with some, which are cleared */
	struct place place;
};

/* An error ends the expansion, which returns it. The visitor sets the problem. */
typedef int (*peer_visit_fn)(void *userdata, const struct peer_item *item);

/*
 * Visits each peer in order, repeats included. A text with no peer or with more than PEER_LIST_MAX
 * is refused before any visit; another fault may be found after some. Returns 0 or a negative
 * errno.
 */
[[nodiscard]] int peers_expand(const char *text, struct place place, peer_visit_fn visit,
			       void *userdata, struct problem *problem);
/* The same for the bytes of a host file. */
[[nodiscard]] int peers_expand_file(const char *file, const char *bytes, size_t size,
				    peer_visit_fn visit, void *userdata, struct problem *problem);
/* For a text that must stand for exactly one item. */
[[nodiscard]] int peers_parse_one(const char *text, struct peer_item *ret, struct problem *problem);

/* Its address, or for a GUID the GID with the default subnet prefix. */
struct address peer_item_address(const struct peer_item *item);
/* The key of a rule for that one address. */
struct table_key address_key(const struct address *address);

/* One address, prefix or GUID, into a key's kind, address and prefix. */
int address_parse_peers(const char *text, struct table_key *key, struct place place,
			struct problem *problem);
struct short_text address_format_peers(const struct table_key *key);
/* Whether those peers include any of the names in @query. */
bool address_key_covers(const struct table_key *key, const struct table_query *query);
