#include "report/sections/fabric_checklist.h"

#include <algorithm>
#include <initializer_list>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope {
namespace {

class Checklist {
 public:
  struct Answer {
    Check::Result result;
    std::string reason;
  };

  Checklist(const Facts& facts, const Policy& policy, const CaptureReport& report)
      : facts_{facts}, policy_{policy}, report_{report} {
    for_each_conversation(facts, policy, [&](const Conversation& hosts) {
      for (const ClassTraffic* lane : hosts.data) {
        if (lane->is_roce() && !hosts.is_light(*lane)) data_.push_back(lane);
      }
    });
    for (const CongestedPair& pair : facts.fabric.congested_pairs) {
      marks_ += pair.marks.count;
      cnps_ += pair.cnps.count;
    }
  }

  Answer port_is_open() const {
    if (facts_.census.carriers[static_cast<int>(Carrier::roce_v2)] == 0)
      return unknown("The capture holds no RoCEv2.");
    for (const Finding& finding : report_.findings) {
      if (finding.rule == "no-response" && !has_answers(finding.hosts)) return failed_by(finding);
    }
    if (!facts_.census.other_ports.empty()) return unknown("RoCE runs on another UDP port here.");
    for (const ClassTraffic& lane : facts_.fabric.lanes) {
      if (is_answer(lane)) return passed("RoCEv2 packets are answered.");
    }
    return unknown("No answer to a RoCEv2 packet is in the capture.");
  }

  Answer priority_is_lossless() const {
    if (const Finding* finding =
            alarm({"shared-priority", "unprotected-priority", "priority-mismatch", "dcbx-mismatch",
                   "global-pause", "pause-ignored"})) {
      return failed_by(*finding);
    }
    if (data_.empty()) return unknown("The capture holds no RoCE data.");
    for (const Finding& finding : report_.findings) {
      if (finding.rule == "shared-priority") return failed_by(finding);
    }
    unsigned used = 0;
    unsigned unproven = 0;
    const unsigned paused = facts_.totals.pause_frames == 0 ? paused_priorities(facts_) : 0;
    for (const ClassTraffic* lane : data_) {
      const unsigned bit = 1U << lane->priority.value;
      used |= bit;
      unproven |= bit & ~(paused | advertised_lossless(lane->interface, facts_).value_or(0));
    }
    if ((unproven & 1) != 0) {
      return failed("RoCE runs on priority 0, where all unmarked traffic goes.");
    }
    const std::string priorities = codes_text(codes_in(used), "and");
    if (unproven != 0) {
      return unknown(fmt::format(
          "RoCE runs on priority {}, but no PFC frame or DCBX shows that it is lossless.",
          priorities));
    }
    if (alarm({"packet-loss"}) != nullptr)
      return unknown(fmt::format("Priority {} has PFC, yet packets are lost.", priorities));
    return passed(fmt::format("Priority {} has PFC, and no other bulk traffic.", priorities));
  }

  Answer switches_mark() const {
    if (const Finding* finding = alarm({"ecn-disabled"})) return failed_by(*finding);
    const bool born_marked = std::all_of(data_.begin(), data_.end(), [](auto* lane) {
      return lane->marking.dscp == 0 && lane->marked == lane->packets;
    });
    if (marks_ != 0 && born_marked && !data_.empty())
      return unknown("Every packet is CE, perhaps from birth.");
    if (marks_ != 0) return passed(counted(marks_, "packet is", "packets are") + " marked.");
    if (cnps_ != 0) return passed("CNPs show that packets are marked further on.");
    if (const Finding* finding = alarm({"pause-without-ecn"})) return failed_by(*finding);
    if (data_.empty()) return unknown("The capture holds no RoCE data.");
    if (without_dcqcn()) return unknown("The policy runs without congestion control.");
    if (std::none_of(data_.begin(), data_.end(), [](auto* lane) { return lane->ecn_capable; })) {
      return failed("The data is not ECN-capable.");
    }
    return unknown("The data is ECN-capable, but met no congestion before the capture point.");
  }

  Answer cnps_return() const {
    if (const Finding* finding = alarm({"missing-cnp"})) return failed_by(*finding);
    if (cnps_ != 0) return passed(counted(cnps_, "notification") + " came back.");
    if (without_dcqcn()) return unknown("The policy runs without congestion control.");
    return unknown(doubt_of("missing-cnp", "No marked packet called for one."));
  }

  Answer senders_react() const {
    if (const Finding* finding = alarm({"cnp-ignored"})) return failed_by(*finding);
    if (cnps_ == 0) return unknown("No sender got a CNP.");
    for (const CongestedFlow& flow : facts_.fabric.congested_flows) {
      // Behind a queue, a flow also slows when others join it.
      const CnpRun& run = flow.longest_run;
      const bool fell =
          !run.behind_queue && run.lowest_rate > 0 && run.lowest_rate < 0.6 * run.best_rate;
      if (fell || (flow.cuts_measured >= 3 && flow.measured_cut >= 0.1 && !run.behind_queue)) {
        return passed(fmt::format("{} slows down after CNPs.", report_.names.label(flow.src)));
      }
    }
    return unknown(doubt_of("cnp-ignored",
                            "The senders' rates do not show here; capture on a sender's link."));
  }

  Answer pfc_is_last_resort() const {
    if (const Finding* finding =
            alarm({"pfc-deadlock", "pfc-storm", "pause-without-ecn", "global-pause"})) {
      return failed_by(*finding);
    }
    if (facts_.fabric.pauses.empty()) {
      return unknown(
          "Pauses are not observable: the capture holds none, and most NICs and mirror ports hide "
          "them.");
    }
    if (const Finding* finding = alarm({"ecn-disabled", "missing-cnp", "cnp-ignored"}))
      return failed_by(*finding);
    if (without_dcqcn()) return unknown("The policy runs on PFC alone.");
    const std::string pauses = fmt::format("Pauses take {} of the time and last at most {}",
                                           percent(facts_.fabric.most_paused_percent(), 100),
                                           human_duration(facts_.fabric.longest_pause()));
    if (marks_ + cnps_ == 0) return unknown(pauses + ", too few to judge without marks or CNPs.");
    if (facts_.fabric.most_paused_percent() >= 50)
      return unknown(pauses + ", though ECN is at work.");
    return passed(pauses + ", and ECN is at work.");
  }

 private:
  static Answer passed(std::string reason) { return {Check::Result::pass, std::move(reason)}; }
  static Answer failed(std::string reason) { return {Check::Result::fail, std::move(reason)}; }
  static Answer unknown(std::string reason) {
    return {Check::Result::cannot_tell, std::move(reason)};
  }
  static Answer failed_by(const Finding& finding) {
    return failed(fmt::format("See {}.", finding.rule));
  }

  /// An ACK, a CNP, or traffic both ways.
  bool is_answer(const ClassTraffic& lane) const {
    return lane.carrier == Carrier::roce_v2 &&
           (lane.cargo == Cargo::ack || lane.cargo == Cargo::cnp ||
            facts_.transport.sees(lane.dst, lane.src));
  }
  bool has_answers(const std::vector<Address>& hosts) const {
    return std::any_of(facts_.fabric.lanes.begin(), facts_.fabric.lanes.end(),
                       [&](const ClassTraffic& lane) {
                         return hosts.size() >= 2 && lane.src == hosts[1] && lane.dst == hosts[0] &&
                                is_answer(lane);
                       });
  }
  /// The first warning or error of these rules, in this order.
  const Finding* alarm(std::initializer_list<std::string_view> rules) const {
    for (const std::string_view rule : rules) {
      for (const Finding& finding : report_.findings) {
        if (finding.rule == rule && finding.severity > Severity::note) return &finding;
      }
    }
    return nullptr;
  }
  std::string doubt_of(std::string_view rule, const char* otherwise) const {
    for (const Inconclusive& entry : report_.inconclusive) {
      if (entry.rule == rule) return entry.reason;
    }
    return otherwise;
  }
  bool without_dcqcn() const { return policy_.plan.congestion_control == CongestionControl::none; }

  const Facts& facts_;
  const Policy& policy_;
  const CaptureReport& report_;
  Lanes data_;
  std::uint64_t marks_ = 0;
  std::uint64_t cnps_ = 0;
};

}  // namespace

std::vector<Check> deployment_checklist(const Facts& facts, const Policy& policy,
                                        const CaptureReport& report) {
  const Checklist list{facts, policy, report};
  const auto line = [](const char* id, const char* title, Checklist::Answer answer) {
    return Check{id, title, answer.result, std::move(answer.reason)};
  };
  return {
      line("udp-4791", "UDP 4791 gets through", list.port_is_open()),
      line("lossless-priority", "RoCE has its own lossless priority", list.priority_is_lossless()),
      line("ecn-marks", "ECN marks", list.switches_mark()),
      line("cnps-return", "CNPs return", list.cnps_return()),
      line("senders-react", "Senders react", list.senders_react()),
      line("pfc-last-resort", "PFC is the last resort", list.pfc_is_last_resort())};
}

}  // namespace rdmascope
