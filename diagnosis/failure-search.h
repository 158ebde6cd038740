/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the connections behind failures that are only counted, and those that were torn down. */
#pragma once

#include "diagnosis/model.h"

/* The port's counters say that so many QPs have run out of retries, and of RNR retries. */
void search_take_counters(struct diagnosis *diagnosis, struct port *port, uint64_t exhausted,
			  uint64_t rnr_exhausted);
/* One such failure came with its QP, so its count needs no search. */
void search_take_known(struct diagnosis *diagnosis, struct port *port);
/* Looks at the connections that have ended since the last call. */
void search_take_ends(struct diagnosis *diagnosis);
/* If @c waits for a count to explain its error, that wait is over. It may be null. */
void search_let_go(struct diagnosis *diagnosis, struct connection *c);

/* Call at port->search.due_usec. With @closing, it does not wait for a better moment. */
void search_run(struct diagnosis *diagnosis, struct port *port, bool closing);
