#include <sys/stat.h>

#include <array>

#include "support/error_text.h"
#include "support/files.h"
#include "support/text.h"

namespace gfxrun {
namespace {

namespace fs = std::filesystem;

TEST(Text, ParsesByteSizes) {
  EXPECT_EQ(parseByteSize("4096"), 4096U);
  EXPECT_EQ(parseByteSize("512M"), 536'870'912U);
  EXPECT_EQ(parseByteSize("1.5g"), 1'610'612'736U);
  EXPECT_EQ(parseByteSize("8 GiB"), 8'589'934'592U);
  EXPECT_EQ(parseByteSize("2GB"), 2'147'483'648U);
  for (const char* bad : {"", "G", "-1G", "2X", "2Gx", "nan", "inf", "1e3", "99999999999T"}) {
    EXPECT_EQ(parseByteSize(bad), std::nullopt) << bad;
  }
}

TEST(Text, FormatsByteSizes) {
  EXPECT_EQ(formatByteSize(0), "0 B");
  EXPECT_EQ(formatByteSize(1023), "1023 B");
  EXPECT_EQ(formatByteSize(1536), "1.5 KiB");
  EXPECT_EQ(formatByteSize(1'023'900), "999.9 KiB");
  EXPECT_EQ(formatByteSize(uint64_t{24} << 30), "24 GiB");
  EXPECT_EQ(formatByteSize(UINT64_MAX), "16 EiB");
}

TEST(Text, EscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(terminalSafe("größe 大 🙂"), "größe 大 🙂");
  EXPECT_EQ(terminalSafe("\x1b[2J\r\n"), "\\x1b[2J\\x0d\\x0a");
  EXPECT_EQ(terminalSafe("\xc2\x9b"), "\\xc2\\x9b");                                // The one-character form of ESC [.
  EXPECT_EQ(terminalSafe("\xc0\x9b"), "\\xc0\\x9b");                                // An overlong ESC.
  EXPECT_EQ(terminalSafe(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae");  // Right-to-left override.
  EXPECT_EQ(terminalSafe("a\xe5\xa4"), "a\\xe5\\xa4");
}

TEST(Text, DemanglesOnlyCxxSymbols) {
  EXPECT_EQ(demangle("_Z5scalePfi"), "scale(float*, int)");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Z99"), "_Z99");
}

TEST(Text, MatchesSymbolsByPartOrGlob) {
  for (const char* pattern : {"", "scale", "_Z5sc", "scale(float*", "sc*int)", "*"}) {
    EXPECT_TRUE(matchesSymbol(pattern, "_Z5scalePfi")) << pattern;
  }
  for (const char* pattern : {"Scale", "cale*", "["}) EXPECT_FALSE(matchesSymbol(pattern, "_Z5scalePfi")) << pattern;
}

TEST(Text, FindsTheNearestName) {
  constexpr auto kNames = std::to_array<std::string_view>({"run", "inspect", "gpus"});
  EXPECT_EQ(nearestText("inpsect", kNames), "inspect");
  EXPECT_EQ(nearestText("gpu", kNames), "gpus");
}

TEST(Files, AtomicWriteKeepsLinksAndModes) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "file";
  const fs::path link = folder.path() / "link";
  writeFileAtomically(file, "old", 0600);
  fs::create_symlink("file", link);
  writeFileAtomically(link, "new");
  EXPECT_EQ(readFile(file), "new");
  EXPECT_EQ(asText(MappedFile(link).bytes()), "new");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

TEST(Files, FailuresNameTheFileAndTheCause) {
  const TemporaryFolder folder;
  const fs::path pipe = folder.path() / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_TRUE(failsWith("not a regular file", [&] { return MappedFile(pipe); }));
  EXPECT_TRUE(failsWith("missing: No such file", [&] { readFile(folder.path() / "missing"); }));
  EXPECT_TRUE(failsWith("limit of 1 KiB", [] { readFile("/dev/zero", 1024); }));
  EXPECT_TRUE(failsWith("No space left", [] { writeFileAtomically("/dev/full", "text"); }));
}

TEST(Files, TemporaryFolderIsPrivateAndRemoved) {
  fs::path path;
  {
    const TemporaryFolder folder;
    path = folder.path();
    writeFileAtomically(path / "file", "");
    EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  }
  EXPECT_FALSE(fs::exists(path));
}

}  // namespace
}  // namespace gfxrun
