// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The parts of a path answer that need no subnet: messages, arithmetic, the cache's bound, ibacm.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/file.h"
#include "infiniband/ibacm.h"
#include "infiniband/path-request.h"
#include "infiniband/path-tuning.h"
#include "tests/lab/programs/path-message.h"
#include "tests/table/table-builder.h"

#include <cmocka.h>

static void test_request_parser(void **state)
{
	struct path_key key = {
		address_from("fe80::2"), address_from("fe80::1"), 0x01061b58, 0x8001, 5, 96, 0x1f
	};
	uint32_t buffer[64];
	struct nlmsghdr *message = path_message_build(buffer, "mlx5_0", &key, 1);
	struct path_request request;

	mnl_attr_put_u32(message, 100, 0);
	assert_int_equal(path_request_parse(message, &request), 0);
	assert_string_equal(request.device, "mlx5_0");
	assert_memory_equal(&request.key, &key, sizeof(key));

	message->nlmsg_len -= 4;
	assert_int_equal(path_request_parse(message, &request), -EBADMSG);
	message->nlmsg_len += 4;
	mnl_attr_put_u32(message, RDMA_NLA_F_MANDATORY | 100, 0);
	assert_int_equal(path_request_parse(message, &request), -EBADMSG);
	message->nlmsg_flags = 0;
	assert_int_equal(path_request_parse(message, &request), -ENOMSG);
}

static time_exponent_t timeout_under(struct tuning tuning, time_exponent_t delay)
{
	struct table_answer answer = { tuning, { delay, 0, 1, 0 } };

	return cm_timeout_from_lifetime(
		delay,
		path_tuning_apply(&answer, (struct path_values){ MTU_CODE_MAX, 18 }).lifetime);
}

static void test_tuning(void **state)
{
	struct table_answer answer = { TUNING(.mtu = MTU_CODE_MAX, .ack_timeout = 19),
				       TRAITS_MLX5 };
	struct path_values asked = { MTU_CODE_1024, 18 },
			   applied = path_tuning_apply(&answer, asked);

	assert_memory_equal(&applied, &asked, sizeof(asked));
	for (time_exponent_t delay = 0; delay <= 20; delay += 4)
		for (time_exponent_t timeout = 2; timeout <= EXPONENT_MAX; timeout++)
			assert_int_equal(timeout_under(TUNING(.ack_timeout = timeout), delay),
					 MAX(timeout, delay));
	/* 6 x 8.6 s outlasts 30 s, where 7 x 4.3 s would do for only some clients. */
	assert_int_equal(timeout_under(TUNING(.survive_ms = 30000), 15), 21);
	assert_int_equal(timeout_under(TUNING(.survive_ms = 1000), 15), 19);
	assert_int_equal(timeout_under(TUNING(.fail_within_ms = 5000), 15), 17);
	/* Without a hook, the QP has the program's retry count and not the rule's. */
	assert_int_equal(timeout_under(TUNING(.survive_ms = 30000, .retry_count = 7), 15), 21);
	assert_int_equal(timeout_under(TUNING(.fail_within_ms = 5000, .retry_count = 1), 15), 17);
}

static void test_cache_drops_the_least_recently_used(void **state)
{
	struct path_cache cache = { USEC_PER_SEC };
	struct path_key key = { 0 }, first = {};
	struct path_record record = {};

	for (uint32_t i = 0; i <= PATH_CACHE_ENTRIES_MAX; i++) {
		memcpy(&key.dgid, &i, sizeof(i));
		assert_int_equal(path_cache_put(&cache, &key, &record, 1, 0), 0);
		assert_int_equal(path_cache_get(&cache, &first, 0, &record), PATH_FRESH);
	}
	assert_int_equal(path_cache_size(&cache), PATH_CACHE_ENTRIES_MAX);
	memcpy(&key.dgid, &(uint32_t){ 1 }, sizeof(uint32_t));
	assert_null(path_cache_peer(&cache, &key.dgid));
	path_cache_deinit(&cache);
}

static void put(const char *path, const char *text)
{
	assert_int_equal(file_replace(path, text, strlen(text), 0600, false), 0);
}

static void test_ibacm_is_known_by_its_sockets(void **state)
{
	static const char *const made[] = { "run",
					    "proc",
					    "proc/self",
					    "proc/self/net",
					    "proc/self/net/netlink",
					    "proc/self/net/unix",
					    "run/ibacm-unix.sock" };
	char root[] = "/tmp/test-paths-XXXXXX";

	assert_non_null(mkdtemp(root));
	assert_int_equal(chdir(root), 0);
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(mkdir(made[i], 0700), 0);
	put(made[4], "sk Eth Pid Groups Rmem Wmem Dump Locks Drops Inode\n"
		     "0000 0 50 00000004 0 0 0 2 0 10\n0000 20 60 00000008 0 0 0 2 0 11\n"
		     "0000 20 77 00000004 0 0 0 2 0 12\n");
	put(made[5], "0000: 00000002 00000000 00010000 0001 01 13 /run/ibacm-unix.sock\n");
	assert_false(ibacm_is_listening(root, 0));
	put(made[6], "");
	assert_true(ibacm_is_listening(root, 0));
	assert_false(ibacm_is_listening(root, 77));
	put(made[5], "0000: 00000002 00000000 00010000 0001 01 13 /run/other.sock\n");
	assert_false(ibacm_is_listening(root, 0));

	for (size_t i = ARRAY_SIZE(made); i--;)
		assert_int_equal(remove(made[i]), 0);
	assert_int_equal(rmdir(root), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_request_parser),
		cmocka_unit_test(test_tuning),
		cmocka_unit_test(test_cache_drops_the_least_recently_used),
		cmocka_unit_test(test_ibacm_is_known_by_its_sockets),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
