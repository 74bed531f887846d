#include "rules/rule.h"

#include <algorithm>
#include <stdexcept>

namespace rdmascope {

#include "rule_catalog.inc"

std::span<const Rule* const> all_rules() {
  static const std::vector<const Rule*> sorted = [] {
    std::vector<const Rule*> list(std::begin(rule_catalog), std::end(rule_catalog));
    std::sort(list.begin(), list.end(), [](const Rule* a, const Rule* b) { return a->id < b->id; });
    return list;
  }();
  return sorted;
}

const Rule* find_rule(std::string_view id) {
  for (const Rule* rule : all_rules()) {
    if (rule->id == id) return rule;
  }
  return nullptr;
}

bool only_restates(const Finding& finding) {
  const Rule* rule = find_rule(finding.rule);
  return rule != nullptr && rule->gate.restates;
}

bool is_blinded(const Rule& rule, Topics blinded, const Facts& facts) {
  if (rule.check == nullptr || ((rule.reads & topic::path) != 0 && facts.path.points.empty()))
    return false;
  return (rule.reads & (blinded == topic::all ? blinded | topic::census : blinded)) != 0;
}

Severity severity_under(const Policy& policy, const Rule& rule, Severity asked) {
  if (asked == Severity::off) asked = rule.severity;
  const auto settings = policy.rules.find(rule.id);
  if (settings == policy.rules.end() || !settings->second.severity) return asked;
  // Where a rule lowered its own finding to a note, the case is harmless whatever the site's view.
  const bool harmless = asked == Severity::note && rule.severity != Severity::note;
  return harmless ? std::min(asked, *settings->second.severity) : *settings->second.severity;
}

void Verdicts::add(Finding finding) {
  finding.rule = rule_.id;
  finding.severity = severity_under(policy_, rule_, finding.severity);
  if (finding.advice.empty()) finding.advice = rule_.advice;
  diagnosis_.findings.push_back(std::move(finding));
}

void Verdicts::inconclusive(std::string reason) {
  auto& list = diagnosis_.inconclusive;
  if (list.empty() || list.back().rule != rule_.id) {
    list.push_back({std::string{rule_.id}, std::move(reason)});
  }
}

double threshold_under(const Policy& policy, const Rule& rule, std::string_view name) {
  if (const auto settings = policy.rules.find(rule.id); settings != policy.rules.end()) {
    const auto& values = settings->second.thresholds;
    if (const auto found = values.find(name); found != values.end()) return found->second;
  }
  for (const Threshold& threshold : rule.thresholds) {
    if (threshold.name == name) return threshold.value;
  }
  throw std::logic_error{fmt::format("{} has no threshold {}", rule.id, name)};
}

double Verdicts::threshold(std::string_view name) const {
  return threshold_under(policy_, rule_, name);
}

std::string Verdicts::when(const Span& span) const {
  const double first = to_seconds(span.first.time - start_);
  const int digits = span.duration() >= 10 * millisecond ? 3 : 6;
  if (span.duration() < microsecond) return fmt::format("at {:.6f} s", first);
  return fmt::format("between {:.{}f} s and {:.{}f} s", first, digits,
                     to_seconds(span.last.time - start_), digits);
}

std::string Verdicts::when(const Finding& finding) const {
  std::vector<std::string> times;
  for (const Span& span : finding.episodes.spans()) times.push_back(when(span));
  if (times.size() < 2) return when(finding.span);
  return fmt::format("in {} separate episodes ({})", times.size(), listed(times, 3));
}

Finding Verdicts::about(const Address& src, const Address& dst,
                        std::vector<StreamId> streams) const {
  std::erase(streams, no_stream);
  std::sort(streams.begin(), streams.end());
  streams.erase(std::unique(streams.begin(), streams.end()), streams.end());
  Finding finding;
  finding.subject = fmt::format("{} → {}", host(src), host(dst));
  if (streams.size() == 1) {
    const Stream& stream = streams_[streams[0]];
    finding.subject += stream.transport == Transport::iwarp
                           ? fmt::format("  port {}", stream.dst_qp)
                           : fmt::format("  QP {:#08x}", stream.dst_qp);
  } else if (!streams.empty()) {
    finding.subject += "  " + counted(streams.size(), "stream");
  }
  finding.hosts = {src, dst};
  finding.streams = std::move(streams);
  return finding;
}

}  // namespace rdmascope
