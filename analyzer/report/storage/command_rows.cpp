#include "report/storage/command_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "analysis/storage/status.h"
#include "base/text.h"

namespace rdmascope::storage {
namespace {

constexpr std::size_t most_pending_rows = 32'768;

/// Builds one row of CSV or JSON, or the heading of CSV. Its text is all our own, and has neither
/// quotes nor commas, so none needs escaping.
class RowText {
 public:
  enum class Kind : std::uint8_t { heading, csv, json };
  explicit RowText(Kind kind) : kind_{kind} {}

  void text(std::string_view key, std::string_view value) {
    put(key, kind_ == Kind::json ? fmt::format("\"{}\"", value) : std::string{value});
  }
  void number(std::string_view key, std::uint64_t value, bool known = true) {
    put(key, known ? fmt::format_int{value}.str() : absent());
  }
  void seconds(std::string_view key, Nanos value, bool known = true) {
    put(key, known ? fmt::format("{:.9f}", to_seconds(value)) : absent());
  }
  void flag(std::string_view key, bool value) { put(key, value ? "true" : "false"); }
  std::string take() { return std::move(line_); }

 private:
  std::string absent() const { return kind_ == Kind::json ? "null" : ""; }
  void put(std::string_view key, std::string_view value) {
    if (!line_.empty()) line_ += kind_ == Kind::json ? ", " : ",";
    if (kind_ == Kind::json) line_.append("\"").append(key).append("\": ");
    line_ += kind_ == Kind::heading ? key : value;
  }

  Kind kind_;
  std::string line_;
};

std::string row_of(RowText::Kind kind, const PairKey& pair, const Command& command, Nanos start) {
  RowText row{kind};
  const bool completed = command.completed();
  const bool timed = command.time.has_value();
  const TimeSplit time = command.time.value_or(TimeSplit{});
  const BlockAddress address = command.address.value_or(BlockAddress{});
  row.text("protocol", protocol_keys[static_cast<int>(pair.protocol)]);
  row.text("initiator", pair.initiator.text());
  row.text("target", pair.target.text());
  row.number("stream", command.stream);
  row.number("id", command.id);
  row.text("operation", command.operation->name);
  row.number("bytes", command.bytes);
  row.text("outcome", outcome_keys[static_cast<int>(command.outcome)]);
  row.text("status", status_text(command));
  row.number("status_code", command.status, completed && command.status != hidden_status);
  row.number("first_frame", command.span.first.frame);
  row.number("last_frame", command.span.last.frame);
  row.seconds("time_s", command.span.first.time - start);
  row.seconds("latency_s", command.latency(), completed);
  row.seconds("tap_latency_s", command.span.duration(), completed);
  row.seconds("network_s", time.network, timed);
  row.seconds("target_s", time.target, timed);
  row.seconds("initiator_s", time.initiator, timed);
  row.seconds("loss_s", time.loss, timed);
  row.seconds("rnr_s", time.rnr, timed);
  row.number("queue_depth", command.queue_depth);
  row.number("namespace", address.namespace_id, command.address.has_value());
  row.number("block", address.block, command.address.has_value());
  row.flag("callback", command.callback);
  return row.take();
}

std::string hosts_of(const PairKey& pair, const HostNames& names) {
  return fmt::format("{} → {}", names.label(pair.initiator), names.label(pair.target));
}

constexpr std::string_view text_row_format =
    "{:>7}  {:>11}  {:<{}}  {:<{}}  {:>7}  {:>8}  {:>8}  {:>8}  {:>9}  {}\n";

}  // namespace

void CommandRows::on_command(const PairKey& pair, const Command& command,
                             std::span<const CommandPart>) {
  if (format_ == Format::text && written_ == 0) {
    hosts_width_ = std::max(hosts_width_, display_width(hosts_of(pair, names_)));
    operation_width_ = std::max(operation_width_, command.operation->name.size());
  }
  pending_.push({pair, command});
  while (start_ && pending_.size() > most_pending_rows) write_earliest();
}

void CommandRows::write_heading() {
  static constexpr Operation blank{};
  if (format_ == Format::json) {
    out_ << R"({"commands": [)";
  } else if (format_ == Format::csv) {
    out_ << row_of(RowText::Kind::heading, {}, {.operation = &blank}, 0) << '\n';
  } else {
    out_ << fmt::format(text_row_format, "Frame", "Time", "Initiator → target", hosts_width_,
                        "Operation", operation_width_, "Data", "Latency", "Target", "Network",
                        "Initiator", "Status");
  }
}

void CommandRows::write_text(const Row& row) {
  const Command& command = row.command;
  const auto held_by = [&](Party party) {
    return command.time ? human_duration(command.time->of(party)) : "-";
  };
  out_ << fmt::format(
      text_row_format, command.span.first.frame,
      fmt::format("{:.6f}", to_seconds(command.span.first.time - start_.value_or(0))),
      hosts_of(row.pair, names_), hosts_width_, command.operation->name, operation_width_,
      command.bytes != 0 ? human_bytes(command.bytes) : "-",
      command.completed() && command.latency() != 0 ? human_duration(command.latency()) : "-",
      held_by(Party::target), held_by(Party::network), held_by(Party::initiator),
      status_text(command));
}

void CommandRows::write_earliest() {
  const bool is_first = written_++ == 0;
  if (is_first) write_heading();
  const Row& row = pending_.top();
  const Nanos start = start_.value_or(0);
  if (format_ == Format::text) {
    write_text(row);
  } else if (format_ == Format::csv) {
    out_ << row_of(RowText::Kind::csv, row.pair, row.command, start) << '\n';
  } else {
    out_ << (is_first ? "\n    {" : ",\n    {")
         << row_of(RowText::Kind::json, row.pair, row.command, start) << '}';
  }
  pending_.pop();
}

std::uint64_t CommandRows::finish() {
  while (!pending_.empty()) write_earliest();
  if (written_ == 0) write_heading();
  if (format_ == Format::json) out_ << "]}\n";
  return written_;
}

}  // namespace rdmascope::storage
