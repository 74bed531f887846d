#include <fmt/format.h>

#include <cstddef>
#include <cstdlib>
#include <string>

#include "base/text.h"
#include "gui/gui.h"
#include "open_file.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {
namespace {

ext_toolbar_t* finding_selector = nullptr;
/// What the selector shows now, if that is not its first list. The widget points into it.
GList* listed_findings = nullptr;

// An entry's value is the id of its finding, and is empty for the first. The selector keeps the
// width of the text that it was made with.
constexpr char no_capture_entry[] =
    "Choose a finding here to see its frames, once Wireshark has read the whole capture";

/// Wireshark copies both texts.
GList* with_entry(GList* entries, std::string value, std::string text) {
  return ext_toolbar_add_val(entries, value.data(), text.data(), false);
}

void free_entry(void* pointer) {
  auto* entry = static_cast<ext_toolbar_value_t*>(pointer);
  g_free(entry->value);
  g_free(entry->display);
  g_free(entry);
}

[[gnu::noinline]] GList* entries_for(const Session* session) {
  if (session == nullptr || session->report() == nullptr || !session->analyses())
    return with_entry(nullptr, "", no_capture_entry);
  const auto& findings = session->report()->findings;
  if (findings.empty()) return with_entry(nullptr, "", "No findings");
  GList* entries = with_entry(
      nullptr, "",
      fmt::format("{}: choose one to see its frames", counted(findings.size(), "finding")));
  for (const Finding& finding : findings) {
    entries = with_entry(entries, std::to_string(finding.id),
                         fmt::format("{}   {} {}   {}", finding.id, severity_name(finding.severity),
                                     finding.rule, finding.subject));
  }
  return entries;
}

/// Filters on the finding's evidence, and selects the first frame that carries its text.
void show_finding(void*, void* chosen, void*) {
  const char* value = static_cast<const ext_toolbar_value_t*>(chosen)->value;
  Session* session = current_session();
  if (session == nullptr || session->report() == nullptr) return;
  if (*value == '\0') return plugin_if_apply_filter("", true);
  const std::size_t id = std::strtoul(value, nullptr, 10);
  if (id >= session->report()->findings.size()) return;
  const Finding& finding = session->report()->findings[id];
  const FrameNumber first =
      finding.frames.empty() ? 0 : session->numbers().shown_as(finding.frames.front());
  // The frame numbers in a finding's filter are wrong once a read filter has left frames out.
  const bool renumbered = !finding.frames.empty() && first != finding.frames.front();
  static std::string filter;
  filter =
      renumbered || finding.filter.empty() ? fmt::format("rdma.finding == {}", id) : finding.filter;
  plugin_if_apply_filter(filter.c_str(), true);
  if (first != 0) plugin_if_goto_frame(static_cast<guint32>(first));
}

}  // namespace

void register_toolbar() {
  ext_toolbar_t* toolbar = ext_toolbar_register_toolbar("RDMA");
  finding_selector = ext_toolbar_add_entry(
      toolbar, EXT_TOOLBAR_SELECTOR, "RDMA findings: ", nullptr,
      "Filters on a finding's evidence, and goes to the frame that explains it", false,
      entries_for(nullptr), false, nullptr, show_finding, nullptr);
  ext_toolbar_add_entry(
      toolbar, EXT_TOOLBAR_BUTTON, "Stream Graph", nullptr,
      "Opens the time-sequence graph of the selected packet's stream in a browser", false, nullptr,
      false, nullptr, [](void*, void*, void*) { open_stream_graph(); }, nullptr);
}

void list_findings(const Session* concluded) {
  GList* entries = entries_for(concluded);
  ext_toolbar_update_data(finding_selector, entries, true);
  g_list_free_full(listed_findings, free_entry);
  listed_findings = entries;
}

}  // namespace rdmascope::plugin
