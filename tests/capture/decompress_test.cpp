#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <zstd.h>

#include <fstream>
#include <iterator>
#include <random>

#include "base/error.h"
#include "capture/capture_files.h"
#include "support/paths.h"

namespace rdmascope::test {
namespace {

/// With a file name in the header, as the gzip program writes.
std::string gzipped(std::string plain) {
  std::string packed(2 * plain.size() + 1024, '\0');
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_init(stream.get());
  stream->next_in = reinterpret_cast<std::uint8_t*>(plain.data());
  stream->avail_in = plain.size();
  stream->next_out = reinterpret_cast<std::uint8_t*>(packed.data());
  stream->avail_out = packed.size();
  stream->end_of_stream = 1;
  stream->gzip_flag = IGZIP_GZIP_NO_HDR;
  isal_deflate(stream.get());
  constexpr char header[] = "\x1f\x8b\x08\x08\0\0\0\0\0\3a.pcap";
  return std::string(std::begin(header), std::end(header)) + packed.substr(0, stream->total_out);
}

std::string zstd_packed(std::string plain) {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  return packed;
}

std::string lz4_packed(std::string plain) {
  std::string packed(LZ4F_compressFrameBound(plain.size(), nullptr), '\0');
  packed.resize(
      LZ4F_compressFrame(packed.data(), packed.size(), plain.data(), plain.size(), nullptr));
  return packed;
}

struct Packer {
  std::string name;
  std::string (*pack)(std::string);
};
const Packer packers[] = {{"gzip", gzipped}, {"zstd", zstd_packed}, {"lz4", lz4_packed}};

}  // namespace

TEST_CASE("compressed files give the plain file's frames, in one member or several") {
  const std::string plain = numbered_pcap(1500);
  const ReadCapture expected = read_all(plain);
  for (const Packer& packer : packers) {
    CAPTURE(packer.name);
    const std::string members = packer.pack(plain.substr(0, 2)) + packer.pack("") +
                                packer.pack(plain.substr(2, 300'000)) +
                                packer.pack(plain.substr(300'002));
    for (const ReadCapture& read :
         {read_all(packer.pack(plain)), read_all(members), read_all(members, 1)}) {
      CHECK(read.problem() == "");
      CHECK((read.frames == expected.frames));
      CHECK(read.info.format == "pcap, " + packer.name);
    }
  }
  CHECK(read_all(gzipped(plain) + std::string(512, '\0')).problem().empty());
  CHECK(read_all(gzipped(zstd_packed(plain))).info.format == "pcap, zstd, gzip");
}

TEST_CASE("a compressed file that is cut, or has rubbish after it, keeps its frames") {
  const std::string plain = numbered_pcap(1500);
  for (const Packer& packer : packers) {
    const std::string packed = packer.pack(plain);
    for (const std::size_t size : {packed.size() / 2, packed.size() - 1}) {
      const ReadCapture cut = read_all(packed.substr(0, size));
      CHECK(cut.frames.size() > 400);
      CHECK_MENTIONS(cut.problem(), "the " + packer.name + " data is cut short");
    }
    const ReadCapture trailed = read_all(packed + "some rubbish after the end");
    CHECK(trailed.frames.size() == 1500);
    CHECK_MENTIONS(trailed.problem(), "data is corrupt");
  }
}

TEST_CASE("what precedes damage is kept, however the compressed bytes arrive") {
  const std::string plain = numbered_pcap(1500);
  const auto frames_in = [](const std::string& file, std::size_t piece) {
    std::size_t count = 0;
    refusal([&] { count = read_all(file, piece).frames.size(); });
    return count;
  };
  std::mt19937 random{8878};
  for (const Packer& packer : packers) {
    CAPTURE(packer.name);
    const std::string packed = packer.pack(plain);
    for (int trial = 0; trial < 20; ++trial) {
      const std::size_t at = packed.size() / 2 + random() % (packed.size() / 2 - 8);
      CAPTURE(at);
      std::string damaged = packed;
      damaged.replace(at, 8, 8, '\xff');
      const std::size_t from_file = frames_in(damaged, SIZE_MAX);
      CHECK(from_file == frames_in(damaged, 61));
      // gzip gives up the last 258 bytes, which hold no more than 16 frames.
      const std::size_t slack = packer.name == "gzip" ? 16 : 0;
      CHECK(from_file + slack >= frames_in(packed.substr(0, at), SIZE_MAX));
    }
  }
}

TEST_CASE("corrupt deflate data keeps the frames before it, and invents none") {
  const auto stored_then = [](const std::string& plain, const std::string& rest) {
    const auto size = static_cast<std::uint16_t>(plain.size());
    return std::string("\x1f\x8b\x08\0\0\0\0\0\0\3\0", 11) + little_endian.u16(size) +
           little_endian.u16(~size) + plain + rest + std::string(40, '\0');
  };
  const std::string plain = numbered_pcap(4);
  const ReadCapture reserved_block = read_all(stored_then(plain, "\x07"));
  CHECK(reserved_block.frames.size() == 4);
  CHECK_MENTIONS(reserved_block.problem(), "the gzip data is corrupt");

  // A block of fixed codes that copies 258 bytes from 32,768 bytes back.
  const ReadCapture too_far =
      read_all(stored_then(plain.substr(0, plain.size() - 100), "\x1b\xbd\xff\x1f"));
  CHECK(too_far.frames.size() == 3);
  CHECK_MENTIONS(too_far.problem(), "the gzip data is corrupt");
}

TEST_CASE("a wrong gzip checksum is reported") {
  std::string packed = gzipped(numbered_pcap(10));
  packed[packed.size() - 6] ^= 1;
  CHECK_MENTIONS(read_all(packed).problem(), "checksum");
}

TEST_CASE("corrupt deflate data is reported, in whatever pieces it arrives") {
  std::ifstream file{testdata("fuzz/corrupt-deflate.bin"), std::ios::binary};
  const std::string packed{std::istreambuf_iterator<char>{file}, {}};
  REQUIRE(packed.size() == 2048);
  for (std::size_t piece = 1; piece < 100; ++piece) {
    std::string problem;
    try {
      problem = read_all(packed, piece).problem();
    } catch (const InputError& error) {
      problem = error.what();
    }
    CHECK_MENTIONS(problem, "corrupt");
  }
}

TEST_CASE("decompression bombs end early") {
  const FileEncoder& e = little_endian;
  const auto repeated = [](const std::string& part, int times) {
    std::string whole;
    for (int i = 0; i < times; ++i) whole += part;
    return whole;
  };
  const std::string zeros =
      zstd_packed(numbered_pcap(1)) + repeated(zstd_packed(std::string(1 << 22, '\0')), 4096);
  CHECK_MENTIONS(read_all(zeros).problem(), "zeros");

  const std::string skipped_blocks =
      zstd_packed(e.section() + e.interface() + e.packet(0, 1, "x")) +
      repeated(zstd_packed(e.block(99, std::string(1 << 22, '\0'))), 4096);
  const ReadCapture read = read_all(skipped_blocks);
  CHECK_MENTIONS(read.problem(), "expands past the limit");
  CHECK(read.info.problems.at(0).kind == ReadProblem::Kind::limit);

  const std::string two_gigabyte_window =
      e.u32(ZSTD_MAGICNUMBER) + '\0' + '\xa8' + std::string(8, '\0');
  CHECK_MENTIONS(refusal([&] { read_all(two_gigabyte_window); }), "zstd -dc --long=31");
}

}  // namespace rdmascope::test
