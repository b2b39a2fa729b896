"""Our declarations of libibverbs against rdma-core's header and library."""

import re
from pathlib import Path

from system.harness import SOURCE, Case, run

HEADER = Path("/usr/include/infiniband/verbs.h")
OURS = (SOURCE / "src/driver/verbs.hpp").read_text()
STRUCTS = re.findall(r"struct (?:alignas\(\d+\) )?(\w+) \{ +// (\w+)\n(.*?)\n\};", OURS, re.S)
CALLS = re.findall(r'(\w+)\{\s*library,\s*"(\w+)"(?:,\s*"([\w.]+)")?\}', OURS)

# The library allocates these, so we may stop early. Any other struct must be whole.
PREFIXES = {"Device", "Context", "QueuePair"}
WITH_SPARE_ROOM = {"PortAttributes"}

PRELUDE = """
#include <infiniband/verbs.h>
#include <type_traits>
#include "driver/verbs.hpp"
using namespace p2pdoctor::driver::ibv;

template <class T> struct Theirs { using type = std::remove_cv_t<T>; };
template <class T> struct Theirs<T*> { using type = typename Theirs<T>::type*; };
template <> struct Theirs<Domain> { using type = ibv_pd; };
template <> struct Theirs<Queue> { using type = ibv_cq; };

// Numbers must have one size. Pointers must lead to the same struct, unless ours is to void.
template <class A, class B> constexpr bool alike() {
  if constexpr (std::is_void_v<A> || std::is_void_v<B>) return std::is_same_v<A, B>;
  else if constexpr (std::is_same_v<A, void*>) return std::is_pointer_v<B>;
  else if constexpr (std::is_pointer_v<A>)
    return std::is_same_v<typename Theirs<A>::type, typename Theirs<B>::type>;
  else return !std::is_pointer_v<B> && sizeof(A) == sizeof(B);
}
template <class R, class... A, class S, class... B>
constexpr bool same(R (**)(A...), S (**)(B...)) { return alike<R, S>() && (alike<A, B>() && ...); }
template <class R, class... A, class Function>
constexpr bool same(Call<R, A...>*, Function f) { return same((R (**)(A...)) nullptr, f); }
// The exported ibv_query_port fills the start of this struct, under another name.
template <> struct Theirs<_compat_ibv_port_attr> { using type = ibv_port_attr; };
"""


class VerbsDeclarations(Case):
    def setUp(self) -> None:
        if not HEADER.exists():
            self.skipTest("libibverbs-dev is not installed")

    def assert_compiles(self, claims: list[str]) -> None:
        lines = [PRELUDE]
        lines += [
            f"template <> struct Theirs<{ours}> {{ using type = {theirs}; }};"
            for ours, theirs, _ in STRUCTS
        ]
        lines += [f'static_assert({claim}, "{claim}");' for claim in claims]
        compiler = ["c++", "-std=c++20", "-fsyntax-only", "-w", "-I", str(SOURCE / "src")]
        done = run([*compiler, "-x", "c++", "-"], stdin="\n".join(lines).encode())
        self.assertEqual(done.code, 0, done.err[:3000])

    def test_constants(self) -> None:
        constants = re.findall(r"constexpr \w+ (\w+) = [^;]+; +// (IBV_\w+)", OURS)
        self.assertEqual(len(constants), len(re.findall(r"^constexpr", OURS, re.M)))
        self.assert_compiles([f"{ours} == {theirs}" for ours, theirs in constants])

    def test_sizes_and_members(self) -> None:
        self.assertEqual(len(STRUCTS), len(re.findall(r"^struct .*\{", OURS, re.M)) - 1)  # Verbs
        claims = []
        for ours, theirs, body in STRUCTS:
            relation = "<=" if ours in PREFIXES else ">=" if ours in WITH_SPARE_ROOM else "=="
            claims.append(f"sizeof({ours}) {relation} sizeof({theirs})")
            for line in body.splitlines():
                member = re.search(r"(\w+)(\)\(.*\))?;(?: +// (\w+\.[\w.]+))?", line)
                assert member, line
                name, is_function, their_name = member[1], member[2], member[3] or member[1]
                if name.startswith("unused"):
                    continue
                a, b = f"decltype({ours}::{name})", f"decltype({theirs}{{}}.{their_name})"
                claims.append(f"offsetof({ours}, {name}) == offsetof({theirs}, {their_name})")
                claims.append(
                    f"same(({a}*)nullptr, ({b}*)nullptr)" if is_function else f"alike<{a}, {b}>()"
                )
        self.assert_compiles(claims)

    def test_signatures(self) -> None:
        self.assertEqual(len(CALLS), len(re.findall(r"^  Call<", OURS, re.M)))
        self.assert_compiles(
            [
                f"same((decltype(Verbs::{member})*)nullptr, (decltype(&{symbol})*)nullptr)"
                for member, symbol, _ in CALLS
            ]
        )

    def test_each_symbol_is_asked_for_in_the_version_that_the_header_describes(self) -> None:
        library = run(["c++", "-print-file-name=libibverbs.so.1"]).out.strip()
        exported = run(["nm", "--dynamic", "--defined-only", library]).out
        current = dict(re.findall(r"(\w+)@@(\S+)", exported))
        (usual,) = re.findall(r'version = "([\w.]+)"', OURS)
        asked = {symbol: version or usual for _, symbol, version in CALLS}
        self.assertEqual(asked, {symbol: current.get(symbol) for symbol in asked})
