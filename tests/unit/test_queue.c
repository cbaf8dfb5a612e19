#include "support.h"

#include "slurm/conf/value.h"
#include "slurm/gres_option.h"
#include "slurm/query/accounting.h"
#include "slurm/query/queue.h"

static int read_jobs(struct arena *arena, void *arg, struct err *err)
{
    static const char text[] =
        "7<>5_2<>ann<>RUNNING<>1<>1<>OK<>2-03:04:05<>a<>n[1-2]<><>gres:gpu:2<>N/A<>N/"
        "A<>cpu=2<>x\n8|8|bob|RUNNING<>\n"
        "9<>9<>bob<>PENDING<>0<>0<>NO<>UNLIMITED<>a,b<><>n1<>N/A<>gres/gpu:1<>N/A<>N/A<>N/A<>\n";
    struct queue_jobs jobs = {0}, cut = {0};

    assert_int_equal(queue_parse(arena, text, "<>", 2411, &jobs, err), 0);
    assert_int_equal(jobs.count, 2);

    const struct queue_job *first = jobs.items[0], *second = jobs.items[1];
    assert_string_equal(first->name, "x\n8|8|bob|RUNNING");
    assert_string_equal(first->label, "5_2");
    assert_reading(first->seconds_left, 2 * 86400 + 3 * 3600 + 4 * 60 + 5);
    assert_true(first->is_batch && !first->is_pending && !first->asks_per_job &&
                !first->is_exclusive);
    assert_true(second->is_pending && second->asks_per_job && second->is_exclusive &&
                !second->seconds_left.known);
    return queue_parse(arena, arena_copy(arena, text, 30), "<>", 2411, &cut, err);
}

static void a_name_is_only_a_name_and_a_cut_answer_fails(void **state)
{
    struct err err;

    assert_int_equal(arena_run(read_jobs, NULL, &err), -1);
    assert_contains(err.text, "breaks off before a job's OverSubscribe");
}

static void a_key_in_a_jobs_name_or_command_is_only_text(void **state)
{
    static const char text[] = "JobId=8 ArrayJobId=7 JobName=x HetJobId=7\n"
                               "     Nodes=other CPU_IDs=0 Mem=1 GRES=\n"
                               "JobId=7 ArrayJobId=7 JobName=mine Reason=TimeLimit\n"
                               "   JobState=RUNNING Reason=None Dependency=(null)\n"
                               "     Nodes=n1 CPU_IDs=0-1 Mem=1 GRES=\n"
                               "   Command=/bin/x JobState=TIMEOUT Restarts=3\n";
    AUTO_ALLOCATION struct allocation allocation = {0};

    assert_int_equal(allocation_parse(text, "7", 0, &allocation, NULL), 0);
    assert_int_equal(allocation.share_count, 1);
    assert_string_equal(allocation.name, "mine Reason=TimeLimit");
    assert_null(allocation.outcome.ended_by);
}

static void each_attempt_is_found_in_the_accounts_by_its_time(void **state)
{
    static const char answer[] = "7|100|160|60|5|PREEMPTED\n"
                                 "7|200|230|25|30|CANCELLED by 4242\n"
                                 "70|150|151|1|5|COMPLETED\n"
                                 "7|Unknown|Unknown|0|UNLIMITED|PENDING\n";
    struct job_outcome outcome;

    assert_false(slurm_accounts_find(answer, "8", 130, 0, &outcome));
    assert_true(slurm_accounts_find(answer, "7", 161, 0, &outcome));
    assert_string_equal(outcome.ended_by, "preempted");
    assert_reading(outcome.run_time_s, 60);
    assert_true(slurm_accounts_find(answer, "7", 231, 1, &outcome));
    assert_string_equal(outcome.ended_by, "cancelled");
    assert_reading(outcome.run_time_s, 25);
    assert_reading(outcome.time_limit_s, 1800);
    assert_int_equal(slurm_accounts_count_after(answer, "7", 100), 1);
}

static uint64_t start_of_attempt(const char *answer, double unix_s, uint64_t restarts)
{
    struct job_outcome outcome;

    assert_true(slurm_accounts_find(answer, "7", unix_s, restarts, &outcome));
    return outcome.start_unix_s;
}

static void attempts_that_follow_within_a_second_are_told_apart(void **state)
{
    static const char answer[] = "7|35|37|2|5|REQUEUED\n7|37|Unknown|1|5|RUNNING\n";

    assert_int_equal(start_of_attempt(answer, 34.5, 0), 35); /* the node's clock is behind */
    assert_int_equal(start_of_attempt(answer, 36.9, 0), 35);
    assert_int_equal(start_of_attempt(answer, 37.1, 0), 35);
    assert_int_equal(start_of_attempt(answer, 37.9, 1), 37);
    assert_int_equal(start_of_attempt(answer, 900, 1), 37);
}

static void an_option_for_fewer_gpus_keeps_the_rest_of_the_request(void **state)
{
    static const struct {
        enum gres_option form;
        const char *request;
        size_t count;
        const char *option; /* NULL if there is none */
    } cases[] = {
        {GRES_OPTION_GRES, "gres:gpu:a100:4,gres:nic:1", 2, "--gres=gpu:a100:2,nic:1"},
        {GRES_OPTION_GRES, "gres/gpu:4,gres/nic=1", 1, "--gres=gpu:1,nic:1"},
        {GRES_OPTION_GPUS, "gres/gpu:1g.5gb=3", 1, "--gpus=1g.5gb:1"},
        {GRES_OPTION_GPUS_PER_NODE, "gres:gpu:a100:4", 3, "--gpus-per-node=a100:3"},
        {GRES_OPTION_GRES, "gres/gpu:a:1,gres/gpu:b:1", 1, NULL},
        {GRES_OPTION_GRES, "gres/gpumem:4", 1, NULL},
        {GRES_OPTION_GRES, "gres/gpu:4\ntouch x", 1, NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char option[64];

        assert_int_equal(gres_option_write(cases[i].form, cases[i].request, cases[i].count, option,
                                           sizeof(option)),
                         cases[i].option != NULL);
        if (cases[i].option)
            assert_string_equal(option, cases[i].option);
    }
}

static void scontrols_spelling_is_the_files(void **state)
{
    assert_true(conf_same_value("SlurmUser", "slurm(64030)", "slurm"));
    assert_true(conf_same_value("KillWait", "30 sec", "30"));
    assert_true(conf_same_value("TaskPlugin", "cgroup,affinity", "task/affinity,task/cgroup"));
    assert_true(conf_same_value("SwitchType", "", "switch/none"));
    assert_true(conf_same_value("MaxTime", "1-00:00:00", "24:00:00"));
    assert_false(conf_same_value("TaskPlugin", "task/cgroup", "task/affinity,task/cgroup"));
    assert_false(conf_same_value("Prolog", "/etc/Prolog", "/etc/prolog"));
    assert_false(conf_same_value("SlurmctldHost", "a,b", "b,a"));
    assert_false(conf_same_value("ClusterName", "01", "1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_is_only_a_name_and_a_cut_answer_fails),
        cmocka_unit_test(a_key_in_a_jobs_name_or_command_is_only_text),
        cmocka_unit_test(each_attempt_is_found_in_the_accounts_by_its_time),
        cmocka_unit_test(attempts_that_follow_within_a_second_are_told_apart),
        cmocka_unit_test(an_option_for_fewer_gpus_keeps_the_rest_of_the_request),
        cmocka_unit_test(scontrols_spelling_is_the_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
