#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <tuple>

#include "base/error.h"
#include "capture/source.h"
#include "fuzz/harness/script.h"
#include "fuzz/harness/targets.h"
#include "report/json/json_report.h"
#include "report/policy_draft.h"
#include "support/connection_simulator.h"
#include "support/iwarp_builder.h"
#include "support/ring_job.h"
#include "support/simulated_subnet.h"
#include "wire/decode.h"
#include "wire/infiniband/mad.h"
#include "wire/nccl.h"

namespace rdmascope::test::fuzz {
namespace {

/// The start of a capture. RDMA payload is cut off, since nothing reads it.
Script opening_of(const std::filesystem::path& capture, std::size_t most_bytes) {
  constexpr std::size_t longest_datagram = 400;
  Script script;
  try {
    const auto source = open_capture(capture);
    std::size_t size = 0;
    for (FrameBatch batch; source->next(batch);) {
      for (const Frame& frame : batch.frames) {
        Record record{frame.time, Buffer(frame.bytes().begin(), frame.bytes().end()),
                      frame.link_type, frame.interface, frame.wire_length};
        const Packet packet = decode(frame, {.check_crcs = false});
        if (packet.kind != PacketKind::tcp && record.bytes.size() > longest_datagram)
          record.cut_to(std::min<std::size_t>(packet.payload_at, 128));
        size += record.bytes.size();
        if (size > most_bytes) return script;
        script.push_back({std::move(record)});
      }
    }
  } catch (const InputError&) {
    script.clear();
  }
  return script;
}

Trace trace_of(const Script& script) {
  Trace trace;
  for (const Scene& scene : script) trace.push_back(scene.record);
  return trace;
}

Script script_of(const Trace& trace) {
  Script script;
  for (const Record& record : trace) script.push_back({record, true});
  return script;
}

Buffer bytes_of(const std::string& text) { return {text.begin(), text.end()}; }

/// What no recording has: markers, atomics, and a stream taken up in the middle.
std::vector<Script> constructed_iwarp() {
  std::vector<Script> scripts;
  for (const std::uint8_t flags : {0x00, 0x40, 0x80, 0xc0}) {
    IwarpTalk talk;
    talk.handshake(flags);
    for (std::uint32_t msn = 1; msn <= 3; ++msn) {
      talk.send(0, ddp_send(msn, 200 * msn));
      talk.send(0, ddp_untagged(10, 1, msn, Buffer(52)));
      talk.send(1, ddp_untagged(11, 3, msn, Buffer(12)));
      const Buffer fpdu = talk.writers[0].frame(ddp_write(0, 600));
      talk.send_bytes(0, Buffer(fpdu.begin(), fpdu.begin() + 7 * msn));
      talk.send_bytes(0, Buffer(fpdu.begin() + 7 * msn, fpdu.end()));
    }
    talk.send(1, ddp_untagged(7, 2, 1, from_hex("0101e000 002e") + ddp_read_request(4, 0, 8)));
    scripts.push_back(script_of(talk.trace));
    scripts.push_back(script_of(Trace(talk.trace.begin() + 3, talk.trace.end())));
  }
  return scripts;
}

/// Nor these: congestion, PFC, PAUSE and DCBX, over each carrier.
std::vector<Script> constructed_fabrics() {
  const Buffer macs = from_hex("0180c2000001 020000000002");
  std::vector<Script> scripts;
  for (const Wire wire : {Wire::roce_v2, Wire::roce_v2_ipv6, Wire::roce_v1, Wire::infiniband}) {
    Trace trace;
    const auto add = [&](Buffer frame, LinkType link_type = LinkType::ethernet) {
      trace.push_back({second + static_cast<Nanos>(trace.size()) * 20 * microsecond,
                       std::move(frame), link_type});
    };
    add(macs + from_hex("88cc 020704020000000002 04020531 06020078 fe060080c20b0808"
                        "fe080080c20c006312b7 0000"));
    const Envelope envelope{.wire = wire, .ecn = 3, .vlan = 100, .pcp = 3};
    for (std::uint32_t psn = 0; psn < 6; ++psn) {
      add(build_frame(envelope, {.psn = psn, .size = 16, .ack_request = true, .dma_length = 16}),
          link_type_of(wire));
      add(build_frame(envelope.reversed(),
                      {.opcode = psn % 2 == 0 ? op::cnp : op::ack, .dest_qp = 0x11, .psn = psn}),
          link_type_of(wire));
      add(macs + from_hex("8808 0101 0008 0000 0000 0000 ffff") + Buffer(34));
    }
    add(macs + from_hex("8808 0001 ffff") + Buffer(42));
    scripts.push_back(script_of(trace));
  }
  return scripts;
}

/// Recoveries that are whole within a few dozen frames.
std::vector<Script> constructed_losses() {
  std::vector<Script> scripts;
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    Trace trace = simulate_connections({.seed = seed,
                                        .wire = static_cast<Wire>(seed % 4),
                                        .connections = 1 + static_cast<int>(seed % 3),
                                        .messages = 3,
                                        .identical_starts = seed % 5 == 0,
                                        .loss_before_tap = 0.05,
                                        .loss_after_tap = 0.1,
                                        .response_loss = 0.1})
                      .trace;
    for (Record& record : trace) record.cut_to(decode(record.frame()).payload_at);
    scripts.push_back(script_of(trace));
  }
  return scripts;
}

/// A bring-up and a failed link, in a subnet small enough to fit.
std::vector<Script> constructed_subnet() {
  SimulatedSubnet subnet;
  const SimulatedSubnet::Id leaf = subnet.add_switch("leaf", 2);
  subnet.link(leaf, 1, SimulatedSubnet::manager, 1);
  subnet.link(leaf, 2, subnet.add_host("host"), 1);
  subnet.sweep();
  subnet.wait(10 * second);
  subnet.unlink(leaf, 2);
  subnet.link_trap(leaf);
  subnet.sweep();
  // Without the requests, twice as much fits.
  Trace responses = subnet.trace;
  std::erase_if(responses, [](const Record& record) {
    const std::uint8_t method = mad::in(decode(record.frame()))[3];
    return method == 0x01 || method == 0x02;
  });
  return {script_of(subnet.trace), script_of(responses)};
}

/// Short inputs run fastest, so each capture gives a few stretches. Each starts at a wanted frame.
template <typename Test>
std::vector<Buffer> stretches_where(const Captures& captures, std::size_t most_bytes,
                                    const std::vector<Script>& constructed, Test wanted) {
  constexpr std::size_t stretches = 4;
  std::vector<Buffer> seeds;
  for (const std::filesystem::path& capture : captures) {
    const Script script = opening_of(capture, 64 * most_bytes);
    const auto is_wanted = [&](const Scene& scene) {
      return wanted(decode(scene.record.frame(), {.check_crcs = false}));
    };
    for (auto start = script.begin(); start < script.end();) {
      start = std::find_if(start, script.end(), is_wanted);
      if (start == script.end()) break;
      seeds.push_back(write_script({start, script.end()}, most_bytes));
      start += std::min<std::ptrdiff_t>(1 + script.size() / stretches, script.end() - start);
    }
  }
  for (const Script& script : constructed) seeds.push_back(write_script(script, most_bytes));
  return seeds;
}

constexpr std::string_view full_policy = R"([fabric]
link_speed = "100G"
data_dscp = [26]
cnp_dscp = [48]
lossless_priorities = [3]
congestion_control = "dcqcn"
trust = "dscp"
[rules.iwarp-tcp-stall]
severity = "error"
zero_window_ms = 0.5
[hosts]
"10.0.0.1" = "gpu01"
[budgets]
retransmitted_percent = 1.5
[required]
cnps = 1
[[exceptions]]
hosts = ["10.0.0.0/24"]
data_dscp = [0]
[[waivers]]
rule = "reordering"
hosts = ["10.0.0.2"]
reason = "adaptive routing"
)";

}  // namespace

Captures captures_under(const std::filesystem::path& folder) {
  Captures captures;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{folder}) {
    const std::string name = entry.path().filename();
    if (name.find("cap") != std::string::npos || name.ends_with(".erf")) {
      if (entry.is_regular_file()) captures.push_back(entry.path());
    }
  }
  std::sort(captures.begin(), captures.end());
  return captures;
}

std::vector<Buffer> file_seeds(const Captures& captures, std::size_t most_bytes) {
  std::vector<Buffer> seeds;
  std::set<Buffer> kinds;
  for (const std::filesystem::path& capture : captures) {
    Buffer start(most_bytes / 2);
    std::ifstream file{capture, std::ios::binary};
    start.resize(file.read(reinterpret_cast<char*>(start.data()), start.size()).gcount());
    if (start.size() < 24 || !kinds.emplace(start.begin(), start.begin() + 24).second) continue;
    Buffer packed(most_bytes);
    packed.resize(ZSTD_compress(packed.data(), packed.size(), start.data(), start.size(), 1));
    seeds.push_back(packed);
    packed.resize(LZ4F_compressFrameBound(start.size(), nullptr));
    packed.resize(
        LZ4F_compressFrame(packed.data(), packed.size(), start.data(), start.size(), nullptr));
    seeds.push_back(packed);
    packed.resize(most_bytes);
    std::size_t xz_size = 0;
    if (lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, nullptr, start.data(), start.size(),
                                packed.data(), &xz_size, packed.size()) == LZMA_OK)
      seeds.emplace_back(packed.data(), packed.data() + xz_size);
    unsigned bzip2_size = packed.size();
    if (BZ2_bzBuffToBuffCompress(reinterpret_cast<char*>(packed.data()), &bzip2_size,
                                 reinterpret_cast<char*>(start.data()), start.size(), 1, 0,
                                 0) == BZ_OK)
      seeds.emplace_back(packed.data(), packed.data() + bzip2_size);
    // gzip, with one stored block and no trailer.
    packed = from_hex("1f8b0800 00000000 0003 01");
    put(packed, __builtin_bswap16(start.size()), 2);
    put(packed, ~__builtin_bswap16(start.size()), 2);
    seeds.push_back(std::move(packed) + start);
    seeds.push_back(std::move(start));
  }
  return seeds;
}

/// One frame of each kind.
std::vector<Buffer> frame_seeds(const Captures& captures, std::size_t most_bytes) {
  std::vector<Script> scripts = constructed_fabrics();
  for (const std::filesystem::path& capture : captures) {
    scripts.push_back(opening_of(capture, 256 << 10));
  }
  std::vector<Buffer> seeds;
  std::set<std::tuple<LinkType, PacketKind, int, int, std::uint64_t>> kinds;
  for (const Script& script : scripts) {
    for (const Scene& scene : script) {
      const Packet packet = decode(scene.record.frame(), {.check_crcs = false});
      const Bytes datagram = mad::in(packet);
      // Its class, method and attribute.
      const std::uint64_t subject =
          datagram.empty()
              ? 0
              : std::uint64_t{load_be32(&datagram[0])} << 16 | load_be16(&datagram[16]);
      if (kinds
              .emplace(scene.record.link_type, packet.kind, packet.opcode, packet.payload_at,
                       subject)
              .second) {
        seeds.push_back(write_script({scene}, most_bytes));
      }
    }
  }
  return seeds;
}

std::vector<Buffer> traffic_seeds(const Captures& captures, std::size_t most_bytes) {
  std::vector<Script> constructed = constructed_fabrics();
  for (Script& script : constructed_losses()) constructed.push_back(std::move(script));
  return stretches_where(captures, most_bytes, constructed,
                         [](const Packet& packet) { return packet.kind == PacketKind::rdma; });
}

std::vector<Buffer> iwarp_seeds(const Captures& captures, std::size_t most_bytes) {
  return stretches_where(captures, most_bytes, constructed_iwarp(), [](const Packet& packet) {
    return packet.kind == PacketKind::tcp && mpa::may_be_startup(packet.payload());
  });
}

std::vector<Buffer> subnet_seeds(const Captures& captures, std::size_t most_bytes) {
  return stretches_where(captures, most_bytes, constructed_subnet(), [](const Packet& packet) {
    return packet.carrier == Carrier::infiniband && !mad::in(packet).empty();
  });
}

std::vector<Buffer> nccl_seeds(const Captures& /*captures*/, std::size_t most_bytes) {
  std::vector<Buffer> seeds;
  for (std::size_t layout = 0; layout < std::size(nccl::record_layouts); ++layout) {
    for (const std::size_t snap_length : {74, 96, 160}) {
      const RingJob job{
          .ranks = static_cast<std::uint16_t>(2 + layout % 3), .mtu = 8, .layout = layout};
      Script script;
      job.run([&](Nanos time, const Envelope&, const Buffer& frame) {
        script.push_back({{time, frame}});
        if (frame.size() > snap_length) script.back().record.cut_to(snap_length);
      });
      seeds.push_back(write_script(script, most_bytes));
    }
  }
  return seeds;
}

std::vector<Buffer> policy_seeds(const Captures& /*captures*/, std::size_t /*most_bytes*/) {
  const Facts facts = facts_of(trace_of(constructed_fabrics().front()));
  // It must parse, or the search would start from the error path alone.
  parse_policy(full_policy);
  return {
      bytes_of(std::string{full_policy}), bytes_of(draft_policy("seed", facts, {}, {})),
      bytes_of(std::string{"# hosts\n192.0.2.1\tgpu01 alias\r\nfe80::1%lo0 x\nlid:6 node06\n"})};
}

std::vector<Buffer> report_seeds(const Captures& captures, std::size_t most_bytes) {
  std::vector<Buffer> seeds;
  std::set<RuleIds> kinds;
  for (const std::filesystem::path& capture : captures) {
    const Report report{{analyze(trace_of(opening_of(capture, 16 << 10)))}};
    std::ostringstream json;
    write_json(report, json);
    if (json.str().size() <= most_bytes && kinds.insert(rules_fired(report.captures[0])).second) {
      seeds.push_back(bytes_of(json.str()));
    }
  }
  return seeds;
}

}  // namespace rdmascope::test::fuzz
