#include "dissect/finding_items.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "rules/rule.h"

namespace rdmascope::plugin {
namespace {

/// An expert item's severity is fixed, while a finding's can vary, so a rule has one for each.
std::map<std::pair<std::string_view, Severity>, expert_field> finding_experts;
std::vector<ei_register_info> finding_definitions;
std::deque<std::string> finding_strings;
expert_field advice_expert = EI_INIT;

int summary_field = -1;
int advice_field = -1;
int filter_field = -1;
int continued_field = -1;
int finding_subtree = -1;

int expert_severity(Severity severity) {
  return severity == Severity::error ? PI_ERROR : severity == Severity::warning ? PI_WARN : PI_NOTE;
}

void define_rule_experts(const Rule& rule) {
  const std::string& text =
      finding_strings.emplace_back(fmt::format("{}: {}", rule.id, rule.meaning));
  for (const Severity severity : {Severity::note, Severity::warning, Severity::error}) {
    std::string& name = finding_strings.emplace_back(
        fmt::format("rdma.expert.{}.{}", severity_name(severity), rule.id));
    std::replace(name.begin(), name.end(), '-', '_');
    expert_field& id = finding_experts[{rule.id, severity}] = EI_INIT;
    finding_definitions.push_back(
        {&id, {name.c_str(), PI_PROTOCOL, expert_severity(severity), text.c_str(), EXPFILL}});
  }
}

/// How many bytes of `text` make a line of at most `most`, ending at a space if there is one.
int line_length(std::string_view text, std::size_t most) {
  if (text.size() <= most) return static_cast<int>(text.size());
  std::size_t end = text.rfind(' ', most);
  if (end == std::string_view::npos || end == 0) {
    for (end = most; (text[end] & 0xc0) == 0x80;) --end;
  }
  return static_cast<int>(end);
}

/// epan cuts a message at ITEM_LABEL_LENGTH, even in the middle of a character.
void raise_sentence(packet_info* info, proto_item* item, expert_field* expert, const char* lead,
                    const std::string& rule, const std::string& text) {
  const int length = line_length(text, ITEM_LABEL_LENGTH - 16 - rule.size());
  expert_add_info_format(info, item, expert, "%s%s: %.*s%s", lead, rule.c_str(), length,
                         text.c_str(), std::cmp_less(length, text.size()) ? "…" : "");
}

/// The tree does not wrap lines. The first item's value is the whole text.
void draw_paragraph(proto_tree* tree, int field, tvbuff_t* frame, const std::string& text) {
  constexpr std::size_t width = 80;
  int length = line_length(text, width);
  proto_tree_add_string_format_value(tree, field, frame, 0, 0, text.c_str(), "%.*s", length,
                                     text.c_str());
  for (std::string_view rest = text; std::cmp_less(length, rest.size());) {
    rest.remove_prefix(length + (rest[length] == ' ' ? 1 : 0));
    length = line_length(rest, width);
    proto_tree_add_none_format(tree, continued_field, frame, 0, 0, "    %.*s", length, rest.data());
  }
}

}  // namespace

void register_finding_items(int protocol, expert_module_t* module) {
  static hf_register_info fields[] = {
      {&summary_field,
       {"Summary", "rdma.expert.summary", FT_STRING, BASE_NONE, nullptr, 0, nullptr, HFILL}},
      {&advice_field, {"Fix", "rdma.expert.fix", FT_STRING, BASE_NONE, nullptr, 0, nullptr, HFILL}},
      {&filter_field,
       {"Evidence", "rdma.expert.filter", FT_STRING, BASE_NONE, nullptr, 0, nullptr, HFILL}},
      {&continued_field,
       {"Continued", "rdma.expert.continued", FT_NONE, BASE_NONE, nullptr, 0, nullptr, HFILL}}};
  static int* subtrees[] = {&finding_subtree};
  proto_register_field_array(protocol, fields, std::size(fields));
  proto_register_subtree_array(subtrees, std::size(subtrees));

  for (const Rule* rule : all_rules()) define_rule_experts(*rule);
  finding_definitions.push_back(
      {&advice_expert,
       {"rdma.expert.advice", PI_PROTOCOL, PI_NOTE, "What to do about a finding", EXPFILL}});
  expert_register_field_array(module, finding_definitions.data(),
                              static_cast<int>(finding_definitions.size()));
}

void light_expert_level(std::span<const Finding> findings) {
  // A listener would want a frame. The Expert Information dialog is one, and replays them all.
  if (have_tap_listener(find_tap_id("expert"))) return;
  packet_info no_frame{};
  no_frame.num = 1;  // epan ignores an item on frame 0.
  no_frame.pool = wmem_file_scope();
  for (const Finding& finding : findings) {
    const auto expert = finding_experts.find({finding.rule, finding.severity});
    if (expert != finding_experts.end() && !finding.frames.empty())
      expert_add_info(&no_frame, nullptr, &expert->second);
  }
}

void draw_finding(const Finding& finding, tvbuff_t* frame, packet_info* info, proto_item* item) {
  proto_tree* tree = proto_item_add_subtree(item, finding_subtree);
  proto_item_append_text(item, " (%s %s)", severity_name(finding.severity).data(),
                         finding.rule.c_str());
  draw_paragraph(tree, summary_field, frame, finding.summary);
  draw_paragraph(tree, advice_field, frame, finding.advice);
  draw_paragraph(tree, filter_field, frame, finding.filter);
  const auto expert = finding_experts.find({finding.rule, finding.severity});
  if (expert == finding_experts.end()) return;
  raise_sentence(info, item, &expert->second, "", finding.rule, finding.summary);
  raise_sentence(info, item, &advice_expert, "To fix ", finding.rule, finding.advice);
}

}  // namespace rdmascope::plugin
