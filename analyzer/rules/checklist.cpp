#include "rules/checklist.h"

#include <algorithm>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"
#include "rules/unfollowed.h"

namespace rdmascope {
namespace {

constexpr const char* only_beside_naks =
    "No packet is marked here, and the CNPs prove no mark, since some NICs send one with each NAK.";

class Checklist {
 public:
  struct Answer {
    Check::Result result;
    std::string reason;
  };

  Checklist(const Facts& facts, const Policy& policy, const Diagnosis& diagnosis)
      : facts_{facts}, policy_{policy}, diagnosis_{diagnosis} {
    for_each_conversation(facts, policy, [&](const Conversation& hosts) {
      for (const ClassTraffic* traffic : hosts.data) {
        if (traffic->is_roce() && !hosts.is_light(*traffic)) data_.push_back(traffic);
      }
    });
    for (const CongestedPair& pair : facts.fabric.congested_pairs) {
      marks_ += pair.switch_marks();
      born_marked_ |= pair.born_marked;
      (pair.naks_explain_cnps() ? cnps_beside_naks_ : cnps_) += pair.cnps.count;
      marked_further_on_ |= !pair.marks && pair.shows_marking();
    }
  }

  Answer port_is_open() const {
    if (facts_.census.carriers[static_cast<int>(Carrier::roce_v2)] == 0)
      return unknown("The capture holds no RoCEv2.");
    const Finding* explained = nullptr;
    for (const Finding* finding : findings_on(CheckLine::port_open, CheckRole::fails_as_note)) {
      if (has_answers(finding->hosts)) continue;
      if (!doomed_on_any_port(finding->hosts)) {
        return failed(fmt::format(
            "Nothing sent to it is answered, because of a filter or for another reason. See {}.",
            finding->rule));
      }
      explained = finding;
    }
    if (explained != nullptr)
      return unknown(fmt::format("The requests would fail on any port; see {}.", explained->rule));
    if (!facts_.census.other_ports.empty()) return unknown("RoCE runs on another UDP port here.");
    for (const ClassTraffic& traffic : facts_.fabric.classes) {
      if (is_answer(traffic)) return passed("RoCEv2 packets are answered.");
    }
    return unknown("No answer to a RoCEv2 packet is in the capture.");
  }

  Answer priority_is_lossless() const {
    constexpr CheckLine line = CheckLine::lossless_priority;
    if (const Finding* finding = alarm(line)) return failed_by(*finding);
    if (data_.empty()) return unknown("The capture holds no RoCE data.");
    if (const auto notes = findings_on(line, CheckRole::fails_as_note); !notes.empty())
      return failed_by(*notes[0]);
    unsigned used = 0;
    unsigned unproven = 0;
    const PausedLinks links{facts_};
    for (const ClassTraffic* traffic : data_) {
      const unsigned bit = 1U << traffic->priority.value;
      const unsigned paused = facts_.totals.pause_frames == 0 ? links.priorities_on(*traffic) : 0;
      used |= bit;
      unproven |= bit & ~(paused | advertised_lossless(traffic->interface, facts_).value_or(0));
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
    if (alarm(line, CheckRole::suggests) != nullptr)
      return unknown(fmt::format("Priority {} has PFC, yet packets are lost.", priorities));
    return passed(fmt::format("Priority {} has PFC, and no other bulk traffic.", priorities));
  }

  Answer switches_mark() const {
    if (const Finding* finding = alarm(CheckLine::ecn_marks)) return failed_by(*finding);
    const bool born_marked = std::all_of(data_.begin(), data_.end(), [](auto* traffic) {
      return traffic->marking.dscp == 0 && traffic->marked == traffic->packets;
    });
    if (marks_ == 0 && born_marked_) return unknown("The hosts send every packet as CE.");
    if (marks_ != 0 && born_marked && !data_.empty())
      return unknown("Every packet is CE, perhaps from birth.");
    if (marks_ != 0) return passed(counted(marks_, "packet is", "packets are") + " marked.");
    if (marked_further_on_)
      return passed("No mark passes here, but CNPs come back that no NAK explains.");
    if (alarm(CheckLine::ecn_marks, CheckRole::suggests) != nullptr) {
      return unknown(
          "There are pauses and no CNP, so marks or CNPs are missing. A capture at the receiver "
          "tells which.");
    }
    if (data_.empty()) return unknown("The capture holds no RoCE data.");
    if (without_dcqcn()) return unknown("The policy runs without congestion control.");
    if (std::none_of(data_.begin(), data_.end(),
                     [](auto* traffic) { return traffic->ecn_capable; })) {
      return failed("The data is not ECN-capable.");
    }
    if (cnps_beside_naks_ != 0) return unknown(only_beside_naks);
    return unknown("The data is ECN-capable, and no packet is marked at the capture point.");
  }

  Answer cnps_return() const {
    if (const Finding* finding = alarm(CheckLine::cnps_return)) return failed_by(*finding);
    if (cnps_ != 0) return passed(counted(cnps_, "notification") + " came back.");
    if (cnps_beside_naks_ != 0) return unknown(only_beside_naks);
    if (without_dcqcn()) return unknown("The policy runs without congestion control.");
    return unknown(doubt_on(CheckLine::cnps_return, "No marked packet called for one."));
  }

  Answer senders_react() const {
    if (const Finding* finding = alarm(CheckLine::senders_react)) return failed_by(*finding);
    if (cnps_ == 0)
      return unknown(cnps_beside_naks_ != 0 ? only_beside_naks : "No sender got a CNP.");
    if (const std::string* evidence = confirmation_of(CheckLine::senders_react))
      return passed(*evidence);
    return unknown(doubt_on(CheckLine::senders_react,
                            "The senders' rates do not show here; capture on a sender's link."));
  }

  Answer pfc_is_last_resort() const {
    constexpr CheckLine line = CheckLine::pfc_last_resort;
    if (const Finding* finding = alarm(line)) return failed_by(*finding);
    if (facts_.fabric.pauses.empty()) {
      return unknown(
          "Pauses are not observable: the capture holds none, and most NICs and mirror ports hide "
          "them.");
    }
    if (const Finding* finding = alarm(line, CheckRole::suggests)) return failed_by(*finding);
    if (without_dcqcn()) return unknown("The policy runs on PFC alone.");
    const std::string pauses = fmt::format("Pauses take {} of the time and last at most {}",
                                           percent(facts_.fabric.most_paused_percent(), 100),
                                           human_duration(facts_.fabric.longest_pause()));
    if (marks_ == 0 && !marked_further_on_)
      return unknown(pauses + ", too few to judge without marks or CNPs.");
    if (const std::string* evidence = confirmation_of(line))
      return passed(pauses + ", and " + *evidence);
    return unknown(pauses + ", though ECN is at work.");
  }

  /// A line cannot pass while a limit blinds one of its rules.
  Check check(CheckLine line, const char* id, const char* title, Answer answer) const {
    for (const Inconclusive& doubt : diagnosis_.inconclusive) {
      if (doubt.capped && answer.result != Check::Result::fail &&
          role_of(doubt.rule, line) != nullptr)
        answer = unknown(doubt.reason);
    }
    if (answer.result == Check::Result::cannot_tell && data_.empty() &&
        !why_only_counted(facts_).empty())
      answer.reason = "The RDMA traffic here is only sampled or counted, and is not judged.";
    return {id, title, answer.result, std::move(answer.reason)};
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
  bool is_answer(const ClassTraffic& traffic) const {
    return traffic.carrier == Carrier::roce_v2 &&
           (traffic.cargo == Cargo::ack || traffic.cargo == Cargo::cnp ||
            facts_.transport.sees(traffic.dst, traffic.src));
  }
  bool has_answers(const std::vector<Address>& hosts) const {
    return std::any_of(facts_.fabric.classes.begin(), facts_.fabric.classes.end(),
                       [&](const ClassTraffic& traffic) {
                         return hosts.size() >= 2 && traffic.src == hosts[1] &&
                                traffic.dst == hosts[0] && is_answer(traffic);
                       });
  }
  /// Whether the first host's packets to the second all have a wrong CRC, or run out of hops.
  bool doomed_on_any_port(const std::vector<Address>& hosts) const {
    if (hosts.size() < 2) return false;
    const HostPair pair{hosts[0], hosts[1]};
    const auto icmp = facts_.census.icmp_errors.find(pair);
    if (icmp != facts_.census.icmp_errors.end() &&
        icmp->second.kind == IcmpError::Kind::time_exceeded)
      return true;
    const auto sent = facts_.transport.host_pairs.find(pair);
    return facts_.census.bad_crcs.contains(pair) && sent != facts_.transport.host_pairs.end() &&
           !sent->second.had_good_crc;
  }
  static const CheckRole* role_of(std::string_view rule, CheckLine line) {
    for (const CheckRole& role : find_rule(rule)->checklist) {
      if (role.line == line) return &role;
    }
    return nullptr;
  }
  /// The findings of the rules that have this weight on a line, in rank order.
  std::vector<const Finding*> findings_on(CheckLine line, CheckRole::Weight weight) const {
    std::vector<const Finding*> findings;
    for (const Finding& finding : diagnosis_.findings) {
      const CheckRole* role = role_of(finding.rule, line);
      if (role == nullptr) continue;
      if (role->weight == weight ||
          (role->weight == CheckRole::fails_as_note && weight == CheckRole::fails))
        findings.push_back(&finding);
    }
    return findings;
  }
  /// The warning or error among those that takes precedence, or null.
  const Finding* alarm(CheckLine line, CheckRole::Weight weight = CheckRole::fails) const {
    const Finding* first = nullptr;
    for (const Finding* finding : findings_on(line, weight)) {
      if (finding->severity <= Severity::note) continue;
      if (first == nullptr ||
          role_of(finding->rule, line)->precedence < role_of(first->rule, line)->precedence)
        first = finding;
    }
    return first;
  }
  const std::string* confirmation_of(CheckLine line) const {
    for (const auto& [rule, evidence] : diagnosis_.confirmations) {
      const CheckRole* role = role_of(rule, line);
      if (role != nullptr && role->weight != CheckRole::suggests) return &evidence;
    }
    return nullptr;
  }
  std::string doubt_on(CheckLine line, const char* otherwise) const {
    for (const Inconclusive& doubt : diagnosis_.inconclusive) {
      if (role_of(doubt.rule, line) != nullptr) return doubt.reason;
    }
    return otherwise;
  }
  bool without_dcqcn() const { return policy_.plan.congestion_control == CongestionControl::none; }

  const Facts& facts_;
  const Policy& policy_;
  const Diagnosis& diagnosis_;
  TrafficList data_;
  std::uint64_t marks_ = 0;
  /// Leaving out those that NAKs explain.
  std::uint64_t cnps_ = 0;
  std::uint64_t cnps_beside_naks_ = 0;
  bool born_marked_ = false;
  bool marked_further_on_ = false;
};

}  // namespace

std::vector<Check> deployment_checklist(const Facts& facts, const Policy& policy,
                                        const Diagnosis& diagnosis) {
  const Checklist list{facts, policy, diagnosis};
  return {
      list.check(CheckLine::port_open, "udp-4791", "UDP 4791 gets through", list.port_is_open()),
      list.check(CheckLine::lossless_priority, "lossless-priority",
                 "RoCE has its own lossless priority", list.priority_is_lossless()),
      list.check(CheckLine::ecn_marks, "ecn-marks", "ECN marks", list.switches_mark()),
      list.check(CheckLine::cnps_return, "cnps-return", "CNPs return", list.cnps_return()),
      list.check(CheckLine::senders_react, "senders-react", "Senders react", list.senders_react()),
      list.check(CheckLine::pfc_last_resort, "pfc-last-resort", "PFC is the last resort",
                 list.pfc_is_last_resort())};
}

}  // namespace rdmascope
