// Wireshark's generic table dialog fills itself by replaying the capture to a tap.
#include <absl/strings/numbers.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "dissect/dissector.h"
#include "open_file.h"
#include "statistics/statistics.h"
#include "statistics/topics.h"

namespace rdmascope::plugin {
namespace {

struct Dialog {
  stat_tap_table_ui ui{};
  std::vector<std::string> headings;
  std::vector<stat_tap_table_item> columns;

  // The rest is made anew for each replay of the capture.
  std::optional<Table> table;
  std::vector<bool> shown;
  std::vector<stat_tap_table_item_type> cells;
};
std::array<Dialog, topic_count> dialogs;

std::optional<std::uint32_t> whole_number(std::string cell) {
  std::erase(cell, ',');
  std::uint32_t number = 0;
  return absl::SimpleAtoi(cell, &number) ? std::optional{number} : std::nullopt;
}

/// The dialog makes a column as wide as its longest line, and does not wrap.
void break_into_lines(std::string& cell) {
  constexpr std::size_t width = 40;  // The dialog opens with room for this much of the summary.
  for (std::size_t start = 0; cell.size() - start > width;) {
    std::size_t space = cell.rfind(' ', start + width);
    if (space == std::string::npos || space < start) space = cell.find(' ', start);
    if (space == std::string::npos) return;
    cell[space] = '\n';
    start = space + 1;
  }
}

/// The dialog gives every row the height of the first, so all get as many lines as the longest.
void wrap_prose(Table& table) {
  const auto breaks = [](const std::string& cell) { return std::ranges::count(cell, '\n'); };
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    if (table.columns[column] != "Summary" && table.columns[column] != "Fix") continue;
    std::ptrdiff_t most = 0;
    for (auto& row : table.rows) {
      break_into_lines(row[column]);
      most = std::max(most, breaks(row[column]));
    }
    for (auto& row : table.rows) row[column].append(most - breaks(row[column]), '\n');
  }
}

void prepare_rows(Dialog& dialog, const Topic& topic) {
  const Session* session = session_for_tables();
  const char* reason = why_no_tables(session);
  Table table = topic.table(reason == nullptr ? session : nullptr);
  if (table.rows.empty()) {
    table.rows.emplace_back(dialog.columns.size()).front() =
        reason != nullptr ? reason : topic.when_empty;
  }
  wrap_prose(table);
  // The dialog sorts numbers by value. It prints a cell with its column's format, so the two must
  // be of one type.
  for (std::size_t column = 0; column < dialog.columns.size(); ++column) {
    const bool numbers = std::ranges::all_of(
        table.rows, [&](const auto& row) { return whole_number(row[column]).has_value(); });
    dialog.columns[column].type = numbers ? TABLE_ITEM_UINT : TABLE_ITEM_STRING;
    dialog.columns[column].field_format = numbers ? "%u" : "%s";
  }
  dialog.shown.assign(table.rows.size(), false);
  dialog.table = std::move(table);
}

void show_row(Dialog& dialog, std::size_t row) {
  if (dialog.shown[row]) return;
  dialog.shown[row] = true;
  dialog.cells.assign(dialog.columns.size(), {});
  for (std::size_t column = 0; column < dialog.cells.size(); ++column) {
    const std::string& text = dialog.table->rows[row][column];
    stat_tap_table_item_type& cell = dialog.cells[column];
    cell.type = dialog.columns[column].type;
    if (cell.type == TABLE_ITEM_UINT) {
      cell.value.uint_value = whole_number(text).value_or(0);
    } else {
      cell.value.string_value = g_strdup(text.c_str());
    }
  }
  stat_tap_table* table = g_array_index(dialog.ui.tables, stat_tap_table*, 0);
  stat_tap_init_table_row(table, table->num_elements, dialog.cells.size(), dialog.cells.data());
}

void free_cell(stat_tap_table*, guint, guint, stat_tap_table_item_type* cell) {
  if (cell->type == TABLE_ITEM_STRING) g_free(const_cast<char*>(cell->value.string_value));
}

template <TopicIndex index>
void empty_table(stat_tap_table* table) {
  dialogs[index].table.reset();
  // A second dialog of the same kind still points at the rows.
  const bool shared = dialogs[index].ui.refcount > 1;
  for (guint row = 0; row < table->num_elements && !shared; ++row) {
    for (guint column = 0; column < table->num_fields; ++column) {
      free_cell(table, row, column, &table->elements[row][column]);
    }
    g_free(table->elements[row]);
  }
  table->num_elements = 0;
}

template <TopicIndex index>
void open_table(stat_tap_table_ui* ui) {
  if (stat_tap_find_table(ui, ui->title) == nullptr) {
    stat_tap_add_table(ui,
                       stat_tap_init_table(ui->title, static_cast<int>(ui->nfields), 0, nullptr));
  }
  empty_table<index>(g_array_index(ui->tables, stat_tap_table*, 0));
}

template <TopicIndex index>
tap_packet_status fill_table(void*, packet_info*, epan_dissect_t*, const void* data, tap_flags_t) {
  Dialog& dialog = dialogs[index];
  const bool first = !dialog.table;
  if (first) prepare_rows(dialog, topics[index]);
  if (topics[index].by_stream) {
    const StreamId stream = static_cast<const TappedFrame*>(data)->stream;
    show_row(dialog, stream < dialog.shown.size() ? stream : 0);
  } else if (first) {
    for (std::size_t row = 0; row < dialog.shown.size(); ++row) show_row(dialog, row);
  }
  return TAP_PACKET_REDRAW;
}

template <TopicIndex index>
void register_dialog() {
  static tap_param filter{PARAM_FILTER, "filter", "Filter", nullptr, true};
  const Topic& topic = topics[index];
  Dialog& dialog = dialogs[index];
  dialog.headings = topic.table(nullptr).columns;
  for (const std::string& heading : dialog.headings) {
    dialog.columns.push_back({TABLE_ITEM_STRING, TAP_ALIGN_LEFT, heading.c_str(), "%s"});
  }
  dialog.ui = {.group = REGISTER_PACKET_STAT_GROUP_UNSORTED,
               .title = topic.menu,
               .tap_name = topic.by_stream ? "rdma" : "frame",
               .cli_string = topic.command,
               .stat_tap_init_cb = open_table<index>,
               .packet_func = fill_table<index>,
               .stat_tap_reset_table_cb = empty_table<index>,
               .stat_tap_free_table_item_cb = free_cell,
               .nfields = dialog.columns.size(),
               .fields = dialog.columns.data(),
               .nparams = 1,
               .params = &filter};
  register_stat_tap_table_ui(&dialog.ui);
}

}  // namespace

void register_dialogs() {
  register_dialog<streams_topic>();
  register_dialog<findings_topic>();
  register_dialog<pauses_topic>();
}

}  // namespace rdmascope::plugin
