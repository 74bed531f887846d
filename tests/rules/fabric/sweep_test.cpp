// Each fault, over many seeds, against the simulator's own log. RDMASCOPE_SWEEP_SEEDS=21 runs the
// full sweep and prints the manual's table.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "support/fabric/faults.h"

namespace rdmascope::test {
namespace {

struct Trial {
  Fault fault;
  const char* name;
  std::string rule;
  /// Whether, by the simulator's log, a tap's capture holds the evidence.
  bool (*visible)(const TapLog& log, Tap tap);
  /// Other fabric rules that are true of this fault.
  RuleIds also = {};
  /// The rule is true at a tap where it is not required.
  bool true_everywhere = false;
};

bool at_any_tap(const TapLog&, Tap) { return true; }
bool where_paused(const TapLog& log, Tap) { return log.pause_requests > 0; }

bool where_senders_get_many_cnps(const TapLog& log, Tap tap) {
  return tap == sender_tap && log.longest_cnp_streak >= 16;
}

const std::vector<Trial> trials{
    {Fault::receiver_sends_no_cnp,
     "The receiver sends no CNP",
     "missing-cnp",
     [](const TapLog& log, Tap) { return log.marks >= 100; },
     {"pause-without-ecn"}},
    {Fault::sender_ignores_cnps,
     "Senders ignore CNPs",
     "cnp-ignored",
     where_senders_get_many_cnps,
     {},
     true},
    {Fault::data_not_ecn_capable, "Data is not ECN-capable", "ecn-disabled", where_paused},
    {Fault::switch_does_not_mark, "The switch does not mark", "pause-without-ecn",
     [](const TapLog& log, Tap) { return log.pauses >= 10; }},
    {Fault::dscp_typed_as_tos,
     "DSCP 26 typed as the ToS, with a policy",
     "priority-mismatch",
     at_any_tap,
     {"unprotected-priority"}},
    {Fault::switch_rewrites_dscp, "The switch starts to rewrite the DSCP", "priority-mismatch",
     [](const TapLog&, Tap tap) { return tap == receiver_tap; }},
    {Fault::pfc_on_another_priority, "PFC is on another priority", "unprotected-priority",
     at_any_tap},
    {Fault::tcp_in_the_same_queue,
     "TCP shares the queue",
     "shared-priority",
     [](const TapLog& log, Tap) { return log.naks > 0 && log.tcp_bytes > log.data_bytes / 8; },
     {"ecn-disabled"},
     true},
    {Fault::cnps_in_the_data_class, "CNPs use the data's class", "cnp-priority",
     [](const TapLog& log, Tap) { return log.cnps > 0; }},
    {Fault::hosts_advertise_other_pfc, "Hosts advertise other PFC", "dcbx-mismatch", at_any_tap},
    {Fault::global_pause, "The switch uses 802.3x PAUSE", "global-pause", where_paused},
    {Fault::pfc_storm, "The receiver stalls for 150 ms", "pfc-storm",
     [](const TapLog& log, Tap) { return log.longest_pause >= 100 * millisecond; }},
    {Fault::sender_ignores_pauses,
     "Senders ignore pauses",
     "pause-ignored",
     [](const TapLog& log, Tap) { return log.late_packets >= 20; },
     {"pause-without-ecn"},
     true},
};

struct Score {
  int captures = 0;
  int visible = 0;
  int found = 0;
  int found_elsewhere = 0;
  int inconclusive = 0;
  int false_alarms = 0;
};

int sweep_seeds() {
  const char* seeds = std::getenv("RDMASCOPE_SWEEP_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return seeds == nullptr ? 0 : static_cast<int>(std::strtol(seeds, nullptr, 10));
}

/// The full sweep, or else two small scenarios.
std::vector<Scenario> scenarios_of(Fault fault) {
  const auto first = static_cast<std::uint32_t>(fault) + 1;
  if (sweep_seeds() == 0)
    return {small_scenario_of(fault, first), small_scenario_of(fault, first + 15)};
  std::vector<Scenario> scenarios;
  for (int seed = 1; seed <= sweep_seeds(); ++seed) scenarios.push_back(scenario_of(fault, seed));
  return scenarios;
}

/// A third of the seeds state the link speed, and a quarter have timestamps in microseconds.
CaptureReport analyze_as_seeded(Trace trace, const Scenario& scenario, Fault fault) {
  Policy policy;
  if (fault == Fault::dscp_typed_as_tos || (fault == Fault::none && scenario.seed % 2 == 0)) {
    policy = parse_policy("[fabric]\ndata_dscp = 26\ncnp_dscp = 48\nlossless_priorities = 3");
  }
  if (scenario.seed % 3 == 1) policy.link_speed = scenario.link_speed;
  for (Record& record : trace)
    record.time -= scenario.seed % 4 == 2 ? record.time % microsecond : 0;
  return analyze(trace, policy);
}

/// The alarms of other parts that the simulator's log bears out.
RuleIds consequences(const Scenario& scenario, const Outcome& outcome) {
  const bool outlasts_timer = std::ranges::any_of(
      outcome.taps, [&](const TapLog& log) { return log.longest_pause > scenario.ack_timeout; });
  RuleIds rules;
  if (outcome.drops > 0) rules = {"packet-loss", "retransmission-storm", "ack-timeout"};
  if (outlasts_timer || scenario.receiver_stall > scenario.ack_timeout)
    rules.insert({"ack-timeout", "outage"});
  return rules;
}

RuleIds false_alarms(const CaptureReport& report, const RuleIds& allowed) {
  RuleIds wrong = alarms(report);
  for (const std::string& rule : allowed) wrong.erase(rule);
  return wrong;
}

std::string words(const RuleIds& rules) { return fmt::to_string(fmt::join(rules, " ")); }

void print_row(std::string_view fault, std::string_view rule, const Score& score) {
  if (sweep_seeds() == 0) return;
  fmt::print("| {} | {} | {} | {} of {} | {} | {} | {} |\n", fault,
             rule.empty() ? "" : fmt::format("`{}`", rule), score.captures, score.found,
             score.visible, score.found_elsewhere, score.inconclusive, score.false_alarms);
}

void score_capture(const CaptureReport& report, const Trial& trial, bool visible, RuleIds allowed,
                   Score& score) {
  allowed.insert(trial.also.begin(), trial.also.end());
  if (visible || trial.true_everywhere) allowed.insert(trial.rule);
  const bool fired = alarms(report).contains(trial.rule);
  const RuleIds wrong = false_alarms(report, allowed);
  if (visible) CHECK(fired);
  CHECK(words(wrong) == "");
  ++score.captures;
  score.visible += visible ? 1 : 0;
  (visible ? score.found : score.found_elsewhere) += fired ? 1 : 0;
  score.inconclusive += !fired && is_inconclusive(report, trial.rule) ? 1 : 0;
  score.false_alarms += wrong.empty() ? 0 : 1;
}

/// Only the data, or only what comes back. Full packets are the ones that the snap length cut.
Trace one_way(Trace trace, bool data) {
  std::erase_if(trace, [&](const Record& record) { return (record.wire_length > 1'000) != data; });
  return trace;
}

}  // namespace

TEST_CASE("each simulated fault is found where its evidence is visible, and nothing else is") {
  for (const Trial& trial : trials) {
    Score score;
    for (const Scenario& scenario : scenarios_of(trial.fault)) {
      const Outcome outcome = simulate(scenario);
      for (const Tap tap : {sender_tap, receiver_tap}) {
        INFO(std::string{trial.name}, ", seed ", scenario.seed, ", tap ", static_cast<int>(tap));
        const TapLog& log = outcome.taps[tap];
        score_capture(analyze_as_seeded(log.trace, scenario, trial.fault), trial,
                      trial.visible(log, tap), consequences(scenario, outcome), score);
      }
    }
    CHECK_MESSAGE(score.visible > 0, std::string{trial.name});
    print_row(trial.name, trial.rule, score);
  }
}

TEST_CASE("a simulated deadlock is found across its links, and not on one of them") {
  const Trial trial{Fault::deadlock,
                    "Three switches route in a ring",
                    "pfc-deadlock",
                    at_any_tap,
                    {"pause-without-ecn"}};
  Score score;
  for (const Scenario& scenario : scenarios_of(trial.fault)) {
    INFO("seed ", scenario.seed);
    const Outcome outcome = simulate(scenario);
    const bool locked =
        std::all_of(outcome.taps.begin(), outcome.taps.end(),
                    [](const TapLog& log) { return log.longest_pause > 15 * millisecond; });
    score_capture(analyze_as_seeded(merged_taps(outcome), scenario, trial.fault), trial, locked,
                  consequences(scenario, outcome), score);
    score_capture(analyze_as_seeded(outcome.taps[0].trace, scenario, trial.fault), trial, false,
                  consequences(scenario, outcome), score);
  }
  CHECK(score.visible > 0);
  print_row(trial.name, trial.rule, score);
}

TEST_CASE("a healthy incast never warns: whole, joined midway, or seen one way") {
  Score score;
  TapLog all;
  for (const Scenario& scenario : scenarios_of(Fault::none)) {
    const Outcome outcome = simulate(scenario);
    for (const Tap tap : {sender_tap, receiver_tap}) {
      const TapLog& log = outcome.taps[tap];
      const Trace midway(log.trace.begin() + static_cast<std::ptrdiff_t>(log.trace.size() / 3),
                         log.trace.end());
      int view = 0;
      for (const Trace& trace :
           {log.trace, midway, one_way(log.trace, true), one_way(log.trace, false)}) {
        INFO("seed ", scenario.seed, ", tap ", static_cast<int>(tap), ", view ", view);
        const RuleIds raised = alarms(analyze_as_seeded(trace, scenario, Fault::none));
        CHECK(words(raised) == "");
        ++view;
        ++score.captures;
        score.false_alarms += raised.empty() ? 0 : 1;
      }
      all.marks += log.marks;
      all.cnps += log.cnps;
      all.pauses += log.pauses;
    }
  }
  CHECK(all.marks > 100);
  CHECK(all.cnps > 50);
  CHECK(all.pauses > 0);
  print_row(fmt::format("None: {} marks, {} CNPs, {} pauses", all.marks, all.cnps, all.pauses), "",
            score);
}

TEST_CASE("marks, CNPs and paused time agree with the simulator's log") {
  const Scenario scenario = small_scenario_of(Fault::sender_ignores_cnps, 4);
  const Outcome outcome = simulate(scenario);
  const TapLog& sender = outcome.taps[sender_tap];
  const Facts near = facts_of(sender.trace);
  REQUIRE(near.fabric.pauses.size() == 1);
  const Pauses& pauses = near.fabric.pauses[0];
  CHECK(pauses.speed.bits_per_second == scenario.link_speed);
  CHECK(pauses.speed.source == SpeedSource::traffic);
  CHECK(pauses.requests.count == sender.pause_requests);
  CHECK(pauses.stretches == sender.pauses);
  CHECK(pauses.paused == doctest::Approx(sender.paused).epsilon(0.001));
  CHECK(pauses.longest.duration() == doctest::Approx(sender.longest_pause).epsilon(0.001));

  TapLog counted;
  const Facts far = facts_of(outcome.taps[receiver_tap].trace);
  for (const CongestedPair& pair : far.fabric.congested_pairs) {
    counted.marks += pair.marks.count;
    counted.cnps += pair.cnps.count;
    CHECK(pair.cnp_gap.least >=
          (scenario.dcqcn.paced_by_host ? scenario.dcqcn.cnp_gap - microsecond : 0));
  }
  CHECK(counted.marks == outcome.taps[receiver_tap].marks);
  CHECK(counted.cnps == outcome.taps[receiver_tap].cnps);
}

}  // namespace rdmascope::test
