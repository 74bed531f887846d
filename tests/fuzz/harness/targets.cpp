#include "fuzz/harness/targets.h"

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>

#include "base/error.h"
#include "capture/file_source.h"
#include "dissect/describe.h"
#include "dissect/json_line.h"
#include "fuzz/harness/evidence_targets.h"
#include "fuzz/harness/script.h"
#include "model/counted/sflow_facts.h"
#include "model/subnet/routes.h"
#include "model/subnet/subnet_model.h"
#include "report/html/html_report.h"
#include "report/json/json_report.h"
#include "report/json/report_reader.h"
#include "report/json/stream_rows.h"
#include "report/junit/junit_report.h"
#include "report/markdown/markdown_report.h"
#include "report/policy_draft.h"
#include "report/subnet/subnet_dot.h"
#include "report/subnet/subnet_json.h"
#include "report/subnet/subnet_tables.h"
#include "report/text/text_report.h"
#include "rules/ci/gates.h"
#include "rules/judge.h"
#include "run/hindsight_on.h"
#include "support/iwarp_builder.h"
#include "track/switch_clock.h"
#include "wire/decode.h"
#include "wire/nccl.h"

namespace rdmascope::test::fuzz {
namespace {

void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error{what};
}

std::string text_of(Bytes input) { return {input.begin(), input.end()}; }

/// Rules and formats cost many times what the trackers do, so a long search spares most inputs.
/// The choice follows from the bytes, so that a reproducer does the same again.
bool is_one_in(std::size_t count, Bytes input) {
  const std::string_view bytes{reinterpret_cast<const char*>(input.data()), input.size()};
  return !sample_late_stages || std::hash<std::string_view>{}(bytes) % count == 0;
}

Packet decode_scene(const Scene& scene, FrameNumber number) {
  return decode(scene.record.frame(number), {.check_crcs = scene.check_crcs});
}

void check_fields(const FieldList& list, const Packet& packet) {
  static const std::set<const Field*> known(field_catalog().fields().begin(),
                                            field_catalog().fields().end());
  for (const FieldValue& value : list.values()) {
    promise(value.field == &rdma_protocol || known.contains(value.field),
            "a field is missing from the catalog");
    promise(value.extent.length == 0 ||
                std::uint64_t{value.extent.offset} + value.extent.length <= packet.captured_length,
            "a field lies outside its frame");
  }
}

/// Describes each frame as it comes, as one pass of tshark does, and again with hindsight.
Facts describe_script(const Script& script) {
  Engine engine{{.check_crcs = !script.empty() && script[0].check_crcs, .keep_notes = true}};
  FieldList list;
  std::vector<Packet> packets;
  for (const Scene& scene : script) {
    const Packet& packet = packets.emplace_back(decode_scene(scene, packets.size() + 1));
    engine.feed(packet);
    describe(packet, hindsight_on(packet, engine, {}, {}), list);
    check_fields(list, packet);
  }
  Facts facts = engine.finish();
  const Diagnosis diagnosis = judge(facts, {});
  const FindingIndex findings{diagnosis.findings};
  std::string lines;
  for (const Packet& packet : packets) {
    describe(packet, hindsight_on(packet, engine, findings, {}), list);
    check_fields(list, packet);
    append_json_line(packet.frame, list, lines);
  }
  return facts;
}

Facts facts_of_script(const Script& script) {
  Engine engine{{.check_crcs = !script.empty() && script[0].check_crcs,
                 .keep_notes = script.size() % 4 == 0}};
  FrameNumber number = 0;
  for (const Scene& scene : script) engine.feed(decode_scene(scene, ++number));
  return engine.finish();
}

/// Returns the JSON.
std::string write_all_formats(const Report& report) {
  std::ostringstream text;
  write_text(report, {.verbose = true}, text);
  promise(text.str().find('\x1b') == std::string::npos, "an escape code reached the terminal");
  std::ostringstream others;
  write_markdown(report, others);
  write_junit(report, others);
  write_html(report, others);
  for (const CaptureReport& capture : report.captures) {
    write_streams_csv(capture.streams, capture.span.first.time, others);
  }
  std::ostringstream json;
  write_json(report, json);
  return json.str();
}

void run_reader(Bytes input) {
  // Enough to cross several batches, and short of what a decompression bomb would cost.
  constexpr std::uint64_t most_frames = 100'000;
  // How many of the last 258 bytes before corrupt deflate data are kept depends on how it arrives.
  bool may_differ = false;
  const auto note_problem = [&](std::string_view message) {
    may_differ = may_differ || message.find("gzip data is corrupt") != std::string_view::npos;
  };
  const auto read_in = [&](std::size_t piece) {
    std::uint64_t frames = 0;
    std::uint64_t sum = 0;
    try {
      const auto source = read_capture(input, piece);
      for (FrameBatch batch; frames < most_frames && source->next(batch);) {
        for (const Frame& frame : batch.frames) {
          promise(frame.time >= 0 && frame.time <= latest_time, "a time is out of range");
          promise(frame.interface < source->info().interfaces.size(), "an interface is unknown");
          if (frame.captured_length != 0) sum += frame.bytes().front() + frame.bytes().back();
          ++frames;
        }
      }
      for (const ReadProblem& problem : source->info().problems) note_problem(problem.message);
    } catch (const InputError& error) {
      note_problem(error.what());
      promise(frames == 0, "an error after the first frame lost what was readable");
    }
    return frames < most_frames ? std::optional{frames + sum} : std::nullopt;
  };
  promise(read_in(SIZE_MAX) == read_in(61) || may_differ,
          "a pipe and a file gave different frames");
}

void run_decoders(Bytes input) { describe_script(read_script(input)); }

void run_whole_engine(Bytes input) {
  const Script script = read_script(input);
  Facts facts = facts_of_script(script);
  promise(facts.totals.frames == script.size(), "frames were miscounted");
  if (!is_one_in(64, input)) {
    if (is_one_in(8, input)) report_of(std::move(facts));
    return;
  }
  parse_policy(draft_policy("fuzz", facts, judge(facts, {}), {}));
  Report report;
  report.captures.push_back(report_of(std::move(facts)));
  std::istringstream json{write_all_formats(report)};
  parse_report(json, "our own report");
}

void run_nccl(Bytes input) {
  const Script script = read_script(input);
  for (const Scene& scene : script) {
    const Packet packet = decode_scene(scene, 1);
    // A frame's own length would leave most counts of records untried.
    for (std::uint32_t length = 0; length <= nccl::most_bytes; length += nccl::short_record) {
      const auto record = nccl::read_first_record(packet.payload(), length);
      promise(!record || record->layout == nullptr ||
                  (length % record->layout->size == 0 && record->key != 0 && record->buffer != 0),
              "bytes that cannot be a record were read as one");
    }
  }
  Report report;
  report.captures.push_back(
      report_of(is_one_in(16, input) ? describe_script(script) : facts_of_script(script)));
  if (is_one_in(32, input)) write_all_formats(report);
}

void run_counted(Bytes input) {
  const Script script = read_script(input);
  SwitchClock clock;
  FieldList list;
  for (const Scene& scene : script) {
    Frame frame = scene.record.frame();
    clock.correct({&frame, 1});
    promise(frame.time >= 0 && frame.time <= latest_time, "a time is out of range");
    const Packet packet = decode_scene(scene, 1);
    describe(packet, {}, list);
    check_fields(list, packet);
  }
  Facts facts = facts_of_script(script);
  if (const auto* sflow = facts.find<SflowFacts>()) {
    std::uint64_t samples = 0;
    for (const auto& [hosts, estimate] : sflow->pairs) samples += estimate.samples;
    promise(samples <= sflow->rdma_samples, "a sample was counted twice");
  }
  if (!is_one_in(8, input)) return;
  Report report;
  report.captures.push_back(report_of(std::move(facts)));
  if (!is_one_in(32, input)) return;
  std::istringstream json{write_all_formats(report)};
  parse_report(json, "our own report");
}

void run_iwarp(Bytes input) {
  const Script script = read_script(input);
  Facts facts = is_one_in(32, input) ? describe_script(script) : facts_of_script(script);
  std::uint64_t stream_bytes = 0;
  for (const Scene& scene : script) stream_bytes += scene.record.bytes.size();
  promise(facts.totals.iwarp_fpdus * Fpdu::shortest_head <= stream_bytes,
          "more FPDUs were counted than the bytes could hold");
  if (is_one_in(8, input)) report_of(std::move(facts));
}

void run_subnet(Bytes input) {
  const Script script = read_script(input);
  Facts facts = facts_of_script(script);
  if (!is_one_in(16, input)) return;
  if (const SubnetModel* model = facts.subnet.model.get()) {
    std::ostringstream dot;
    write_subnet_dot(model->topology, {}, dot);
    std::ostringstream json;
    write_subnet_json(*model, 0, no_node, Json::object(), json);
    promise(Json::accept(json.str()), "the subnet's JSON is malformed");
    subnet_tables(*model, facts.census.span.first.time, SIZE_MAX);
    for (NodeId id = 0; id < std::min<std::size_t>(model->topology.nodes.size(), 8); ++id) {
      if (model->topology.node(id).is_switch()) switch_tables(*model, id);
      const Route route = trace_route(model->topology, {id, 0}, id + 1);
      route_table(model->topology, route, 1, id + 1);
    }
  }
  report_of(std::move(facts));
}

void run_policy(Bytes input) {
  static const Trace trace = [] {
    IwarpTalk talk;
    talk.handshake();
    talk.send(0, ddp_write(0));
    talk.ack(1, 0);
    for (const std::uint32_t psn : {1, 2, 4, 3}) {
      talk.trace.push_back({talk.trace.back().time + second, build_frame({}, {.psn = psn})});
    }
    return talk.trace;
  }();
  Policy policy;
  try {
    parse_hosts_file(text_of(input), "hosts", policy);
    analyze(trace, policy);
  } catch (const InputError&) {
    // It may still be a policy.
  }
  try {
    policy = parse_policy(text_of(input));
  } catch (const InputError&) {
    return;
  }
  CaptureReport capture = analyze(trace, policy);
  apply_gates(policy, nullptr, capture);
}

void run_report_reader(Bytes input) {
  std::istringstream json{text_of(input)};
  Report report;
  try {
    report = parse_report(json, "fuzz");
  } catch (const InputError&) {
    return;
  }
  const Report baseline = report;
  for (CaptureReport& capture : report.captures) {
    if (!capture.error.empty()) continue;
    apply_gates({}, &baseline, capture);
  }
  write_all_formats(report);
}

}  // namespace

std::span<const Target> targets() {
  static constexpr Target all[] = {{"reader", run_reader, file_seeds, 4 << 10, false},
                                   {"decoders", run_decoders, frame_seeds, 2 << 10, true},
                                   {"engine", run_whole_engine, traffic_seeds, 4 << 10, true},
                                   {"iwarp", run_iwarp, iwarp_seeds, 4 << 10, true},
                                   {"subnet", run_subnet, subnet_seeds, 12 << 10, true},
                                   {"nvme", run_storage, nvme_seeds, 4 << 10, true},
                                   {"nfs", run_storage, nfs_seeds, 4 << 10, true},
                                   {"nccl", run_nccl, nccl_seeds, 12 << 10, true},
                                   {"wrappings", run_counted, wrapping_seeds, 2 << 10, true},
                                   {"sflow", run_counted, sflow_seeds, 4 << 10, true},
                                   {"multipath", run_counted, multipath_seeds, 2 << 10, true},
                                   {"policy", run_policy, policy_seeds, 4 << 10, false},
                                   {"report", run_report_reader, report_seeds, 16 << 10, false},
                                   {"log", run_log, log_seeds, 4 << 10, false},
                                   {"counters", run_counter_files, counter_seeds, 16 << 10, false}};
  return all;
}

}  // namespace rdmascope::test::fuzz
