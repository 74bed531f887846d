#include "report/manual/rule_pages.h"

#include <algorithm>

#include "report/markdown/markup.h"

namespace rdmascope {
namespace {

std::vector<std::string_view> possible_causes(const Rule& symptom) {
  std::vector<std::string_view> ids;
  for (const Rule* rule : all_rules()) {
    if (std::count(rule->explains.begin(), rule->explains.end(), symptom.id) > 0)
      ids.push_back(rule->id);
  }
  return ids;
}

std::string rule_links(std::string_view label, std::span<const std::string_view> ids) {
  std::vector<std::string> links;
  for (const std::string_view id : ids) links.push_back(fmt::format("[{0}](#{0})", id));
  return links.empty() ? "" : fmt::format("\n{}: {}.\n", label, fmt::join(links, ", "));
}

std::string rule_section(const Rule& rule) {
  std::string text = fmt::format("\n## {}\n\nDefault severity: {}. {}\n", rule.id,
                                 severity_name(rule.severity), markdown_prose(rule.meaning));
  if (!rule.details.empty()) text += fmt::format("\n{}\n", markdown_prose(rule.details));
  text += fmt::format("\n**What to do.** {}\n", markdown_prose(rule.advice));
  Table thresholds{.columns = {"Threshold", "Default", "Meaning"}};
  for (const Threshold& threshold : rule.thresholds) {
    thresholds.rows.push_back({std::string{threshold.name}, fmt::format("{}", threshold.value),
                               std::string{threshold.meaning}});
  }
  if (!thresholds.rows.empty()) text += '\n' + markdown_table(thresholds);
  return text + rule_links("Can follow from", possible_causes(rule)) +
         rule_links("Can lead to", rule.explains);
}

}  // namespace

std::string rules_text(const TextStyle& style) {
  std::size_t width = 0;
  for (const Rule* rule : all_rules()) width = std::max(width, rule->id.size());
  std::string text;
  for (const Rule* rule : all_rules()) {
    const std::string lead =
        fmt::format("{:{}}  {:7}  ", rule->id, width, severity_name(rule->severity));
    text += wrapped(rule->meaning, std::max(style.width, lead.size() + 30), lead, lead.size());
  }
  return text;
}

std::string rules_markdown() {
  std::string text =
      "# Rules\n\n"
      "`rdmascope rules --format markdown` writes this page from the rules' own text, and\n"
      "`rdmascope explain RULE` shows one rule. A [policy](policy.md) changes a rule's severity "
      "and\n"
      "thresholds under `[rules.RULE]`.\n\n"
      "| Rule | Severity | Meaning |\n|---|---|---|\n";
  for (const Rule* rule : all_rules()) {
    text += fmt::format("| [{0}](#{0}) | {1} | {2} |\n", rule->id, severity_name(rule->severity),
                        markdown_prose(rule->meaning));
  }
  for (const Rule* rule : all_rules()) text += rule_section(*rule);
  return text;
}

std::string rules_json() {
  Json list = Json::array();
  for (const Rule* rule : all_rules()) {
    Json thresholds = Json::object();
    for (const Threshold& threshold : rule->thresholds) {
      thresholds[std::string{threshold.name}] = {{"default", threshold.value},
                                                 {"meaning", threshold.meaning}};
    }
    list.push_back({{"id", rule->id},
                    {"severity", severity_name(rule->severity)},
                    {"meaning", rule->meaning},
                    {"details", rule->details},
                    {"advice", rule->advice},
                    {"thresholds", thresholds},
                    {"explains", rule->explains}});
  }
  return Json{{"rules", list}}.dump(2) + '\n';
}

std::string explanation_text(const Rule& rule, const TextStyle& style) {
  std::string text =
      fmt::format("{}  {} by default\n", painted(rule.id, Ink::bold, style),
                  painted(severity_name(rule.severity), severity_ink(rule.severity), style)) +
      wrapped(rule.meaning, style.width, "  ", 2);
  const auto add_part = [&](std::string_view title, std::string_view body) {
    if (body.empty()) return;
    text += '\n' + painted(title, Ink::bold, style) + '\n' + wrapped(body, style.width, "  ", 2);
  };
  add_part("When it fires", rule.details);
  add_part("What to do", rule.advice);
  add_part("Can follow from", fmt::format("{}", fmt::join(possible_causes(rule), ", ")));
  add_part("Can lead to", fmt::format("{}", fmt::join(rule.explains, ", ")));
  text +=
      fmt::format("\n{}\n  [rules.{}]\n  severity = \"{}\"  # error, warning, note or off\n",
                  painted("In a policy", Ink::bold, style), rule.id, severity_name(rule.severity));
  for (const Threshold& threshold : rule.thresholds) {
    text += fmt::format("  {} = {}  # {}\n", threshold.name, threshold.value, threshold.meaning);
  }
  return text;
}

}  // namespace rdmascope
