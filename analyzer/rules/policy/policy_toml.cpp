// From TOML to a Policy. Values are taken as people type them; keys must be exact.
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "model/totals.h"
#include "rules/policy/policy.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

using Words = std::vector<std::string_view>;

struct Mistake {
  std::uint32_t line;
  std::string cause;
};

/// A value, and the key under which it stands.
struct Entry {
  std::string key;
  const toml::node& node;

  [[noreturn]] void fail(const std::string& cause) const {
    throw Mistake{node.source().begin.line, cause};
  }
  [[noreturn]] void expected(std::string_view what) const {
    fail(fmt::format("{} must be {}", printable(key), what));
  }
};

struct CodeKey {
  std::string_view name;
  std::optional<CodeSet> ClassPlan::*member;
  bool is_dscp;
};

constexpr CodeKey code_keys[] = {{"data_dscp", &ClassPlan::data_dscp, true},
                                 {"cnp_dscp", &ClassPlan::cnp_dscp, true},
                                 {"control_dscp", &ClassPlan::control_dscp, true},
                                 {"data_priorities", &ClassPlan::data_priorities, false},
                                 {"cnp_priorities", &ClassPlan::cnp_priorities, false},
                                 {"lossless_priorities", &ClassPlan::lossless_priorities, false}};

Words plan_keys_and(Words keys) {
  for (const CodeKey& key : code_keys) keys.push_back(key.name);
  keys.emplace_back("congestion_control");
  return keys;
}

Words fabric_keys() { return plan_keys_and({"link_speed", "trust", "dscp_to_priority"}); }

bool among(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// In the file's order, so that the first mistake is the one reported.
std::vector<Entry> entries_of(const Entry& table) {
  if (!table.node.is_table()) table.expected(fmt::format("a table: [{}]", printable(table.key)));
  std::multimap<toml::source_position, Entry> ordered;
  for (const auto& [key, node] : *table.node.as_table()) {
    ordered.emplace(key.source().begin, Entry{std::string{key.str()}, node});
  }
  std::vector<Entry> entries;
  for (const auto& item : ordered) entries.push_back(item.second);
  return entries;
}

std::vector<Entry> entries_of(const Entry& table, const Words& known,
                              std::string_view kind = "key") {
  std::vector<Entry> entries = entries_of(table);
  for (const Entry& entry : entries) {
    if (among(known, entry.key)) continue;
    if (among(fabric_keys(), entry.key)) entry.fail(entry.key + " belongs under [fabric]");
    entry.fail(fmt::format("unknown {} \"{}\"{}; did you mean \"{}\"?", kind, printable(entry.key),
                           table.key.empty() ? "" : " in " + printable(table.key),
                           nearest(absl::AsciiStrToLower(entry.key.substr(0, 80)), known)));
  }
  return entries;
}

/// A single value stands for a list of one.
std::vector<Entry> items_of(const Entry& entry) {
  if (!entry.node.is_array()) return {entry};
  std::vector<Entry> items;
  for (const toml::node& node : *entry.node.as_array()) items.push_back({entry.key, node});
  return items;
}

std::string text_of(const Entry& entry) {
  if (!entry.node.is_string()) entry.expected("text in quotes");
  return std::string{absl::StripAsciiWhitespace(entry.node.as_string()->get())};
}

/// A string or a number, as it reads.
std::string word_of(const Entry& entry, std::string_view what) {
  if (entry.node.is_string()) return text_of(entry);
  if (entry.node.is_integer()) return std::to_string(entry.node.as_integer()->get());
  if (!entry.node.is_floating_point()) entry.expected(what);
  return fmt::format("{}", entry.node.as_floating_point()->get());
}

std::size_t choice_of(const Entry& entry, const Words& choices) {
  const std::string what = fmt::format("one of \"{}\"", fmt::join(choices, "\", \""));
  const std::string word = word_of(entry, what);
  const auto found = std::find(choices.begin(), choices.end(), absl::AsciiStrToLower(word));
  if (found == choices.end()) entry.expected(fmt::format("{}, not \"{}\"", what, printable(word)));
  return found - choices.begin();
}

double amount_of(const Entry& entry) {
  constexpr std::string_view what = "a number, 0 or more";
  double value = 0;
  if (!absl::SimpleAtod(word_of(entry, what), &value) || !std::isfinite(value) || value < 0) {
    entry.expected(what);
  }
  if (entry.key.ends_with("percent") && value > 100) entry.expected("between 0 and 100");
  if (value > 1e15) entry.expected("at most 1e15");
  return value;
}

/// CS6, AF31 and EF, as switch configurations name them.
std::optional<int> named_dscp(const std::string& word) {
  const std::string name = absl::AsciiStrToLower(word);
  for (int major = 0; major < 8; ++major) {
    if (name == fmt::format("cs{}", major)) return major * 8;
    for (int minor = 1; minor <= 3 && major >= 1 && major <= 4; ++minor) {
      if (name == fmt::format("af{}{}", major, minor)) return major * 8 + minor * 2;
    }
  }
  return name == "ef" ? std::optional{46} : std::nullopt;
}

std::uint8_t code_of(const Entry& entry, const std::string& word, bool is_dscp) {
  int code = is_dscp ? named_dscp(word).value_or(-1) : -1;
  if (code < 0 && !absl::SimpleAtoi(word, &code)) code = -1;
  if (code >= 0 && code < static_cast<int>(is_dscp ? dscp_count : priority_count)) return code;
  std::string cause = fmt::format("{}: \"{}\" is not a {}", printable(entry.key), printable(word),
                                  is_dscp ? "DSCP (0 to 63)" : "priority (0 to 7)");
  if (is_dscp && code > 0 && code < 256) {
    cause += fmt::format("; as a ToS or traffic class it means DSCP {}", code >> 2);
  }
  entry.fail(cause);
}

CodeSet codes_of(const Entry& entry, bool is_dscp) {
  CodeSet codes;
  std::size_t count = 0;
  for (const Entry& item : items_of(entry)) {
    const std::vector<std::string> words = absl::StrSplit(
        word_of(item, "a number or a list of numbers"), absl::ByAnyChar(", "), absl::SkipEmpty());
    for (const std::string& word : words) codes.insert(code_of(item, word, is_dscp));
    count += words.size();
  }
  if (!is_dscp && count == priority_count && *codes.rbegin() <= 1) {
    entry.expected("the priorities themselves, such as [3], and not a flag for each of the eight");
  }
  return codes;
}

/// Returns whether the entry is a key of a plan.
bool read_plan(const Entry& entry, ClassPlan& plan) {
  if (entry.key == "congestion_control") {
    plan.congestion_control = static_cast<CongestionControl>(choice_of(entry, {"dcqcn", "none"}));
    return true;
  }
  for (const CodeKey& key : code_keys) {
    if (key.name != entry.key) continue;
    const CodeSet codes = codes_of(entry, key.is_dscp);
    if (codes.empty() && key.member != &ClassPlan::lossless_priorities) {
      entry.fail(entry.key + " is empty, which no traffic can meet; leave it out to allow any");
    }
    plan.*key.member = codes;
    return true;
  }
  return false;
}

void read_fabric(const Entry& table, Policy& policy) {
  for (const Entry& entry : entries_of(table, fabric_keys())) {
    if (read_plan(entry, policy.plan)) continue;
    if (entry.key == "trust") {
      policy.trust = choice_of(entry, {"dscp", "pcp"}) == 0 ? Trust::dscp : Trust::pcp;
    } else if (entry.key == "link_speed") {
      try {
        policy.link_speed = parse_link_speed(word_of(entry, "a speed such as \"100G\""));
      } catch (const InputError& error) {
        entry.fail(error.what());
      }
    } else {
      for (const Entry& pair : entries_of(entry)) {
        const Entry value{entry.key, pair.node};
        auto& priority = policy.dscp_to_priority[code_of(value, pair.key, true)];
        if (priority) value.fail(fmt::format("DSCP {} is mapped twice", printable(pair.key)));
        priority = code_of(value, word_of(value, "a table of priorities by DSCP"), false);
      }
    }
  }
}

/// An unquoted 192.0.2.1 is, to TOML, a key in four nested tables.
void read_host_names(const Entry& table, const std::string& prefix, Policy& policy) {
  for (const Entry& entry : entries_of(table)) {
    const std::string key = prefix + entry.key;
    if (entry.node.is_table()) {
      read_host_names(entry, key + ".", policy);
      continue;
    }
    const std::optional<Address> address = Address::parse(key);
    if (!address) {
      entry.fail(
          fmt::format(R"("{}" is not an address; write "192.0.2.1" = "name")", printable(key)));
    }
    const std::string name = text_of({key, entry.node});
    if (name.empty()) entry.fail(fmt::format("the name of {} is empty", key));
    if (!policy.host_names.emplace(*address, name).second) entry.fail(key + " is named twice");
  }
}

std::vector<HostRange> hosts_of(const Entry& entry, const Policy& policy) {
  std::vector<HostRange> ranges;
  for (const Entry& item : items_of(entry)) {
    const std::string text = text_of(item);
    const std::size_t before = ranges.size();
    if (const auto range = HostRange::parse(text)) {
      ranges.push_back(*range);
      continue;
    }
    for (const auto& [address, name] : policy.host_names) {
      if (name == text) ranges.push_back({address});
    }
    if (ranges.size() == before) {
      item.fail(fmt::format("\"{}\" is not an address, a subnet or a name under [hosts]",
                            printable(text)));
    }
  }
  if (ranges.empty()) entry.fail("hosts is empty");
  return ranges;
}

void read_exception(const Entry& table, Policy& policy) {
  PlanException exception;
  for (const Entry& entry : entries_of(table, plan_keys_and({"hosts"}))) {
    if (!read_plan(entry, exception.plan)) exception.hosts = hosts_of(entry, policy);
  }
  if (exception.hosts.empty()) table.fail("an exception needs hosts");
  policy.exceptions.push_back(std::move(exception));
}

Words rule_ids() {
  Words ids;
  for (const Rule* rule : all_rules()) ids.push_back(rule->id);
  return ids;
}

Severity severity_of(const Entry& entry) {
  return static_cast<Severity>(
      choice_of(entry, {std::begin(severity_names), std::end(severity_names)}));
}

void read_rules(const Entry& rules, Policy& policy) {
  for (const Entry& table : entries_of(rules, rule_ids(), "rule")) {
    RuleSettings& settings = policy.rules[table.key];
    if (!table.node.is_table()) {
      settings.severity = severity_of(table);
      continue;
    }
    Words keys{"severity"};
    for (const Threshold& threshold : find_rule(table.key)->thresholds) {
      keys.push_back(threshold.name);
    }
    for (const Entry& entry : entries_of(table, keys)) {
      if (entry.key == "severity") {
        settings.severity = severity_of(entry);
      } else {
        settings.thresholds[entry.key] = amount_of(entry);
      }
    }
  }
}

std::vector<Bound> bounds_of(const Entry& table) {
  Words measures(std::begin(derived_measures), std::end(derived_measures));
  for (const TotalsKey& key : totals_keys) measures.push_back(key.name);
  std::vector<Bound> bounds;
  for (const Entry& entry : entries_of(table, measures, "measure")) {
    if (table.key != "required" || !entry.node.is_boolean()) {
      bounds.push_back({entry.key, amount_of(entry)});
    } else if (entry.node.as_boolean()->get()) {
      bounds.push_back({entry.key, 1});
    }
  }
  std::sort(bounds.begin(), bounds.end(),
            [](const Bound& a, const Bound& b) { return a.measure < b.measure; });
  return bounds;
}

void read_waiver(const Entry& table, Policy& policy) {
  Waiver waiver;
  for (const Entry& entry : entries_of(table, {"rule", "hosts", "reason"})) {
    if (entry.key == "hosts") waiver.hosts = hosts_of(entry, policy);
    if (entry.key == "reason") waiver.reason = text_of(entry);
    if (entry.key != "rule") continue;
    waiver.rule = text_of(entry);
    if (find_rule(waiver.rule) == nullptr) {
      entry.fail(fmt::format(R"(unknown rule "{}"; did you mean "{}"?)", printable(waiver.rule),
                             nearest(waiver.rule.substr(0, 80), rule_ids())));
    }
  }
  if (waiver.rule.empty()) table.fail("a waiver needs a rule");
  if (waiver.reason.empty()) table.fail("a waiver needs a reason");
  policy.waivers.push_back(std::move(waiver));
}

Policy read_policy(const toml::table& root) {
  Policy policy;
  const std::vector<Entry> tables = entries_of(
      {"", root}, {"fabric", "exceptions", "hosts", "rules", "budgets", "required", "waivers"});
  // Other tables may use the names.
  if (const toml::node* hosts = root.get("hosts")) read_host_names({"hosts", *hosts}, "", policy);
  for (const Entry& table : tables) {
    if (table.key == "fabric") read_fabric(table, policy);
    if (table.key == "rules") read_rules(table, policy);
    if (table.key == "budgets") policy.budgets = bounds_of(table);
    if (table.key == "required") policy.required = bounds_of(table);
    if (table.key != "exceptions" && table.key != "waivers") continue;
    for (const Entry& item : items_of(table)) {
      (table.key == "waivers" ? read_waiver : read_exception)(item, policy);
    }
  }
  return policy;
}

/// The parser says what it expected; this says what to type.
std::string syntax_hint(std::string_view description, std::string_view line) {
  if (description.find("utf-8") != line.npos) return "; save the file as UTF-8";
  line = line.substr(0, line.find('#'));
  for (const std::string_view quote : {"“", "”", "‘", "’"}) {
    if (line.find(quote) != line.npos) return "; use straight quotes";
  }
  if (description.find("redefine") != line.npos) return {};
  const std::size_t equals = line.find('=');
  if (equals == line.npos) return line.find(':') == line.npos ? "" : "; write key = value";
  if (line.substr(0, equals).find(':') != line.npos) return "; put the address in quotes";
  const std::string_view value = line.substr(equals + 1);
  if (value.find_first_of("\"'") != line.npos) return {};
  if (std::any_of(value.begin(), value.end(), absl::ascii_isalpha)) return "; put text in quotes";
  return value.find(',') != line.npos && value.find('[') == line.npos
             ? "; put a list in [brackets], and write decimals with a point"
             : "";
}

}  // namespace

Policy parse_policy(std::string_view contents, const std::string& name) {
  // Text pasted from a web page brings no-break spaces.
  const std::string text = absl::StrReplaceAll(
      std::string{contents}, {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
  const auto line_at = [&](std::uint32_t number) {
    const std::vector<std::string> lines = absl::StrSplit(text, '\n');
    return number >= 1 && number <= lines.size() ? lines[number - 1].substr(0, 200) : "";
  };
  const auto error_at = [&](std::uint32_t line, const std::string& cause) {
    return InputError{fmt::format("{}, line {}: {}", name, line, cause)};
  };
  try {
    const toml::table table = toml::parse(text);
    Policy policy = read_policy(table);
    policy.is_empty = table.empty();
    return policy;
  } catch (const Mistake& mistake) {
    throw error_at(mistake.line, mistake.cause);
  } catch (const toml::parse_error& error) {
    const std::uint32_t number = error.source().begin.line;
    const std::string line = line_at(number);
    throw error_at(number, fmt::format("`{}` is not valid TOML ({}){}", printable(line),
                                       printable(error.description()),
                                       syntax_hint(error.description(), line)));
  }
}

}  // namespace rdmascope
