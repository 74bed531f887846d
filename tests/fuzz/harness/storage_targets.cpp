// The targets for NVMe-oF and NFS. They differ in their seeds, and run the same code.
#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "analysis/storage/storage_tracker.h"
#include "capture/source.h"
#include "dissect/describe.h"
#include "fuzz/harness/script.h"
#include "fuzz/harness/targets.h"
#include "report/storage/command_rows.h"
#include "run/hindsight_on.h"
#include "support/storage_load.h"
#include "wire/decode.h"

namespace rdmascope::test::fuzz {
namespace {

/// A few stretches of a recording. Data is cut short, since only its start is ever read.
void add_stretches(const std::filesystem::path& capture, std::size_t most_bytes,
                   std::vector<Buffer>& seeds) {
  constexpr std::size_t longest_frame = 330;
  constexpr std::size_t stretches = 8;
  Script script;
  const auto source = open_capture(capture);
  for (FrameBatch batch; source->next(batch);) {
    for (const Frame& frame : batch.frames) {
      Record record{frame.time, Buffer(frame.bytes().begin(), frame.bytes().end()), frame.link_type,
                    frame.interface, frame.wire_length};
      const bool is_rdma = decode(frame, {.check_crcs = false}).kind == PacketKind::rdma;
      if (is_rdma && record.bytes.size() > longest_frame) record.cut_to(96);
      script.push_back({std::move(record)});
    }
  }
  for (std::size_t start = 0; start < script.size(); start += 1 + script.size() / stretches)
    seeds.push_back(write_script({script.begin() + start, script.end()}, most_bytes));
}

std::vector<Buffer> storage_seeds(const Captures& captures, std::size_t most_bytes, bool nfs) {
  std::vector<Buffer> seeds;
  for (const std::filesystem::path& capture : captures) {
    if (capture.filename().string().find(nfs ? "nfs" : "nvme") != std::string::npos)
      add_stretches(capture, most_bytes, seeds);
  }
  for (std::uint32_t variant = 0; variant < 12; ++variant) {
    const StorageLoad load{.nfs = nfs,
                           .commands = 6,
                           .queues = 1 + variant % 2,
                           .depth = 1 + variant % 3,
                           .bytes = 16,
                           .wire = static_cast<Wire>(variant % 4),
                           .last_hold = variant * 400 * millisecond,
                           .last_status = variant % 5 == 0 ? 6U : 0U,
                           .last_flushes = variant % 4 == 3};
    Script script;
    for (Record& record : load.trace()) script.push_back({std::move(record)});
    seeds.push_back(write_script(script, most_bytes));
  }
  return seeds;
}

}  // namespace

std::vector<Buffer> nvme_seeds(const Captures& captures, std::size_t most_bytes) {
  return storage_seeds(captures, most_bytes, false);
}

std::vector<Buffer> nfs_seeds(const Captures& captures, std::size_t most_bytes) {
  return storage_seeds(captures, most_bytes, true);
}

void run_storage(Bytes input) {
  const Script script = read_script(input);
  std::ostringstream json;
  storage::CommandRows rows{storage::CommandRows::Format::json, {}, json};
  storage::StorageTracker lister{&rows};
  Engine engine{{.check_crcs = false, .keep_notes = true, .consumers = {make_storage_tracker}}};
  engine.subscribe(lister);
  engine.subscribe_to_messages(lister);
  std::vector<Packet> packets;
  packets.reserve(script.size());
  for (const Scene& scene : script) {
    packets.push_back(decode(scene.record.frame(packets.size() + 1), {.check_crcs = false}));
    engine.feed(packets.back());
  }
  Facts facts = engine.finish();
  std::uint64_t counted = 0;
  if (const auto* all = facts.find<storage::StorageFacts>()) {
    for (const auto& [key, pair] : all->pairs)
      counted += pair.completed + pair.unanswered + pair.open + pair.unknown;
  }
  lister.conclude(facts);
  if (rows.finish() != counted)
    throw std::logic_error{"the rows and the counts of commands differ"};
  if (counted == 0 || (sample_late_stages && input.size() % 8 != 0)) return;

  if (!Json::accept(json.str())) throw std::logic_error{"the rows are not JSON"};
  FieldList list;
  for (const Packet& packet : packets) describe(packet, hindsight_on(packet, engine, {}, {}), list);
  report_of(std::move(facts));
}

}  // namespace rdmascope::test::fuzz
