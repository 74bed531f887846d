#include "wire/decode.h"

#include <doctest/doctest.h>

#include <cstring>
#include <random>

#include "dissect/describe.h"
#include "support/iwarp_builder.h"
#include "support/wrappers.h"
#include "wire/infiniband/crc.h"
#include "wire/infiniband/syndrome.h"
#include "wire/layers.h"
#include "wire/plain_roce.h"
#include "wire/plain_tcp.h"

namespace rdmascope::test {
namespace {

// An RC SEND Only of "abc" to QP 0x11 with PSN 100. scapy builds the same IPv4 packet.
constexpr std::string_view send_abc = "0450ffff 00000011 80000064 61626300";
constexpr std::string_view link_local_grh =
    "66812345 00141b40 fe800000 00000000 00000000 00000001 fe800000 00000000 00000000 00000002";

Record vector_of(LinkType type, std::initializer_list<std::string_view> parts) {
  Record record{.link_type = type};
  for (const std::string_view part : parts) record.bytes = record.bytes + from_hex(part);
  return record;
}

const std::vector<Record> crc_vectors{
    vector_of(LinkType::infiniband, {"10220002 00070001", send_abc, "b2d2cae3 c7db"}),
    vector_of(LinkType::infiniband,
              {"10230002 00110001", link_local_grh, send_abc, "d6d25803 4f53"}),
    vector_of(LinkType::ethernet,
              {"020000000002 020000000001 8915", link_local_grh, send_abc, "d6d25803"}),
    vector_of(LinkType::raw_ip, {"456a0030 00014000 4011b64e c0000201 c0000202 c00112b7 001c0000",
                                 send_abc, "d4dd1fa1"}),
    vector_of(LinkType::ipv6, {"66a12345 001c1140 20010db8 00000000 00000000 00000001 20010db8 "
                               "00000000 00000000 00000002 c00112b7 001c0000",
                               send_abc, "89d9a102"}),
};

/// SENDs, WRITEs and READ responses; SENDs with invalidate; and ATOMIC WRITE.
bool carries_payload(int opcode) {
  const int operation = opcode & 0x1f;
  return operation <= 0x0b || (operation >= 0x0d && operation <= 0x10) || operation == 0x16 ||
         operation == 0x17 || operation == 0x1d;
}

/// Buffers are reused, so a member that a decoder forgets would keep another packet's value.
Packet dirty_packet() {
  Packet packet;
  std::memset(static_cast<void*>(&packet), 0xff, sizeof packet);
  return packet;
}

}  // namespace

TEST_CASE("known packets decode under every carrier, and any flipped payload bit fails the CRCs") {
  for (Record record : crc_vectors) {
    const Packet packet = decode(record.frame());
    const bool native = record.link_type == LinkType::infiniband;
    CHECK(packet.dest_qp == 0x11);
    CHECK(packet.psn == Psn{100});
    CHECK(packet.payload_length == 3);
    CHECK(packet.defect == Defect::none);
    CHECK(packet.icrc == CrcStatus::good);
    CHECK(packet.vcrc == (native ? CrcStatus::good : CrcStatus::unverified));

    record.bytes[packet.payload_at] ^= 4;
    CHECK(decode(record.frame()).icrc == CrcStatus::bad);
    CHECK((decode(record.frame()).vcrc == CrcStatus::bad) == native);
  }
  CHECK(compute_vcrc(from_hex("313233343536373839")) == 0x0a3d);
}

TEST_CASE("marking and routing leave the ICRC right") {
  Record record = crc_vectors[3];
  record.bytes[1] |= 3;
  --record.bytes[8];
  record.bytes[32] = 0x80;
  const Packet packet = decode(record.frame());
  CHECK(packet.ecn() == Ecn::congested);
  CHECK(packet.fecn);
  CHECK(packet.icrc == CrcStatus::good);
}

TEST_CASE("every wrapper yields the inner packet, and no cut makes it malformed") {
  const Record plain{
      .bytes = build_frame(
          {.dscp = 26}, {.opcode = op::write_first, .psn = 77, .size = 256, .dma_length = 4096})};
  for (int wrapper = 0; wrapper < wrapper_count; ++wrapper) {
    CAPTURE(wrapper);
    const Record whole = wrap(plain, static_cast<Wrapper>(wrapper));
    const Packet packet = decode(whole.frame());
    CHECK(packet.src.text() == "10.0.0.1");
    CHECK(packet.dscp() == 26);
    CHECK(packet.dma_length == 4096);
    CHECK(packet.icrc == CrcStatus::good);

    FieldList fields;
    for (std::size_t length = 0; length < icrc_offset(packet) + icrc_size; ++length) {
      Record cut = whole;
      cut.cut_to(length);
      const Packet part = decode(cut.frame());
      REQUIRE(part.defect == Defect::none);
      REQUIRE(part.icrc == CrcStatus::unverified);
      REQUIRE((part.kind != PacketKind::rdma || part.payload_length == 256));
      describe(part, {}, fields);
      for (const FieldValue& value : fields.values())
        REQUIRE(value.extent.offset + value.extent.length <= length);
    }
  }
}

TEST_CASE("IPv4 options and IPv6 extension headers are stepped over") {
  const std::string_view udp = "c00112b7 001c0000";
  for (const Record& record :
       {vector_of(LinkType::raw_ip, {"466a0034 00014000 40110000 c0000201 c0000202 01010100", udp,
                                     send_abc, "00000000"}),
        vector_of(LinkType::raw_ip,
                  {"60000000 002c0040", link_local_grh.substr(18),
                   "3c000104 00000000 11000104 00000000", udp, send_abc, "00000000"})}) {
    const Packet packet = decode(record.frame());
    CHECK(packet.psn == Psn{100});
    CHECK(packet.payload_length == 3);
  }
}

TEST_CASE("each operation of each transport has its payload where the builder put it") {
  int known = 0;
  for (int opcode = 0; opcode < 256; ++opcode) {
    const OpcodeInfo& info = opcode_info(opcode);
    if (info.role == Role::unknown || info.role == Role::cnp) continue;
    ++known;
    CAPTURE(opcode);
    const std::uint32_t size = carries_payload(opcode) ? 8 : 0;
    CHECK(info.has_payload == carries_payload(opcode));
    const Record record{
        .bytes = build_frame(
            {}, {.opcode = static_cast<std::uint8_t>(opcode), .size = size, .rkey = 0x99})};
    const Packet packet = decode(record.frame());
    CHECK(packet.payload_length == size);
    CHECK(packet.defect == Defect::none);
    if (info.has(reth_header) && info.transport != Transport::rd) CHECK(packet.rkey == 0x99);
  }
  // RC, UC, RD, UD and XRC
  CHECK(known == 25 + 12 + 23 + 2 + 25);
}

TEST_CASE("the short cut for plain RoCE gives what the general walk gives") {
  std::mt19937 random{4791};
  int short_cuts = 0;
  for (int round = 0; round < 20'000; ++round) {
    const auto opcode = static_cast<std::uint8_t>(random() % 0x18);
    const auto size = static_cast<std::uint32_t>(carries_payload(opcode) ? random() % 40 : 0);
    Record record{
        .bytes = build_frame(
            {.vlan = round % 2 == 0 ? std::optional<std::uint16_t>{7} : std::nullopt, .pcp = 3},
            {.opcode = opcode, .psn = 9, .size = size, .msn = 5})};
    for (auto flips = random() % 3; flips != 0; --flips)
      record.bytes[random() % record.bytes.size()] ^= 1 << random() % 8;
    record.cut_to(50 + random() % 100);
    Packet walked;
    decode_layers(record.frame(), {}, walked);
    Packet quick = dirty_packet();
    if (!decode_plain_roce(record.frame(), true, quick)) continue;
    ++short_cuts;
    REQUIRE(quick == walked);
  }
  CHECK(short_cuts > 5'000);
}

TEST_CASE("the short cut for plain TCP gives what the general walk gives") {
  std::mt19937 random{6};
  int short_cuts = 0;
  for (int round = 0; round < 10'000; ++round) {
    IwarpTalk talk;
    talk.send_bytes(0, letters(random() % 40));
    Record& record = talk.trace.back();
    if (round % 2 == 0) record.bytes.insert(record.bytes.begin() + 12, {0x81, 0x00, 0x60, 0x07});
    for (auto flips = random() % 3; flips != 0; --flips)
      record.bytes[random() % record.bytes.size()] ^= 1 << random() % 8;
    record.cut_to(random() % 200);
    Packet walked;
    decode_layers(record.frame(), {}, walked);
    Packet quick = dirty_packet();
    if (!decode_plain_tcp(record.frame(), quick)) continue;
    ++short_cuts;
    REQUIRE(quick == walked);
  }
  CHECK(short_cuts > 5'000);
}

TEST_CASE("endless nesting stops at the limit") {
  Record record{.bytes = build_frame({}, {})};
  for (int depth = 0; depth < most_wrappers; ++depth) record = wrap(record, Wrapper::gre);
  CHECK(decode(record.frame()).kind == PacketKind::rdma);
  CHECK(rules_fired(analyze({wrap(record, Wrapper::gre)})).contains("capture-limit"));
}

TEST_CASE("other UDP is not taken for RoCE") {
  Record record{.bytes = build_frame({.dst_port = 53}, {.size = 40})};
  record.bytes.back() ^= 1;
  CHECK(decode(record.frame()).kind == PacketKind::ip);
  CHECK(decode(record.frame(), {.roce_ports = {53}}).kind == PacketKind::rdma);
}

TEST_CASE("PSNs wrap, and RNR timer codes give the standard's waits") {
  CHECK(Psn{2} - Psn{0xffffff} == 3);
  CHECK(Psn{0xffffff} - Psn{2} == -3);
  for (const auto& [code, wait] :
       {std::pair{0, 655'360}, {1, 10}, {2, 20}, {3, 30}, {12, 640}, {13, 960}, {31, 491'520}}) {
    CHECK(Syndrome{static_cast<std::uint8_t>(0x20 | code)}.rnr_wait() == wait * microsecond);
  }
}

}  // namespace rdmascope::test
