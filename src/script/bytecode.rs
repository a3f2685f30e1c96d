//! Reads a function that Lua 5.1 has just compiled and dumped, to learn how it uses globals.

const HEADER_LEN: usize = 12;
const GET_GLOBAL: u32 = 5;
const GET_TABLE: u32 = 6;
const SET_GLOBAL: u32 = 7;
const NIL: u8 = 0;
const BOOLEAN: u8 = 1;
const NUMBER: u8 = 3;

/// Whether the function, with all that it contains, assigns no global and does nothing with a
/// library but read a field of it. It can then neither change those tables nor get hold of one.
pub fn only_reads_globals(dump: &[u8], is_library: &impl Fn(&[u8]) -> bool) -> bool {
    Dump(&dump[HEADER_LEN..]).only_reads_globals(is_library)
}

/// What is left of a dump, whose numbers are in this machine's own form.
struct Dump<'a>(&'a [u8]);

impl<'a> Dump<'a> {
    fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).expect("Lua wrote a whole function")
    }

    fn array<const N: usize>(&mut self) -> [u8; N] {
        self.take(N).try_into().expect("that many were taken")
    }

    fn count(&mut self) -> usize {
        u32::from_ne_bytes(self.array()) as usize
    }

    fn words(&mut self) -> &'a [[u8; 4]] {
        let count = self.count();
        self.take(4 * count).as_chunks().0
    }

    /// Without its terminator.
    fn string(&mut self) -> &'a [u8] {
        let len = usize::from_ne_bytes(self.array());
        &self.take(len)[..len.saturating_sub(1)]
    }

    /// Its bytes, which are a name only if it is a string.
    fn constant(&mut self) -> &'a [u8] {
        match self.array() {
            [NIL] => &[],
            [BOOLEAN] => self.take(1),
            [NUMBER] => self.take(8),
            _ => self.string(),
        }
    }

    /// How many registers hold local variables, at each of `len` instructions.
    fn locals(&mut self, len: usize) -> Vec<i32> {
        let mut locals = vec![0; len + 1];
        for _ in 0..self.count() {
            self.string();
            locals[self.count()] += 1;
            locals[self.count()] -= 1;
        }
        (1..len).for_each(|at| locals[at] += locals[at - 1]);
        locals
    }

    fn only_reads_globals(&mut self, is_library: &impl Fn(&[u8]) -> bool) -> bool {
        // Its source, first and last lines, and four sizes.
        self.string();
        self.take(12);
        let code = self.words();
        let constants = Vec::from_iter((0..self.count()).map(|_| self.constant()));
        if !(0..self.count()).all(|_| self.only_reads_globals(is_library)) {
            return false;
        }
        let _lines = self.words();
        let locals = self.locals(code.len());
        (0..self.count()).for_each(|_upvalue| _ = self.string());

        // A table's constructor can leave a bare number among the instructions. Taking it for one
        // can only make the answer false.
        let code = Vec::from_iter(code.iter().map(|word| u32::from_ne_bytes(*word)));
        let (operation, target) = (|word: u32| word & 0x3f, |word: u32| word >> 6 & 0xff);
        code.windows(2).zip(&locals[1..]).all(|(pair, &locals)| match operation(pair[0]) {
            SET_GLOBAL => false,
            GET_GLOBAL if constants.get(pair[0] as usize >> 14).is_some_and(|k| is_library(k)) => {
                // The field must at once take the library's place, in a register that no closure sees.
                let (register, next) = (target(pair[0]), pair[1]);
                (operation(next), target(next), next >> 23) == (GET_TABLE, register, register)
                    && register as i32 >= locals
            }
            _ => true,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::script::bridge::Vm;

    fn only_reads(source: &str) -> bool {
        Vm::new().enter(0, |lua| {
            assert!(lua.compile(source.as_bytes(), b"=test").unwrap(), "{source}");
            lua.dump().is_some_and(|dump| super::only_reads_globals(&dump, &|name| name == b"bit"))
        })
    }

    #[test]
    fn bytecode_far_larger_than_its_source_is_not_read() {
        for (name_len, is_read) in [(100, true), (64 << 10, false)] {
            let name = "n".repeat(name_len);
            let [opening, closing] = ["local function f() ", "end "].map(|text| text.repeat(80));
            assert_eq!(
                only_reads(&format!("local {name} {opening} return {name} {closing}")),
                is_read
            );
        }
    }

    #[test]
    fn reading_a_field_is_told_from_every_other_use() {
        let reads = ["return bit.band(1.5, true, nil)", "local k = 1 local f = bit[k]", "f(KEYS)"];
        let others = [
            "x = 1",
            "function f() end",
            "bit.band = 1",
            "return bit",
            "local b = bit",
            "local b = bit b = b.band",
            "local b b = bit b = b.band",
            "return bit:band()",
            "return (bit or KEYS).band",
            "return rawset(bit, 1, 1)",
            "return KEYS[bit]",
            "return {bit}",
        ];
        let filler = String::from_iter((0..300).map(|n| format!("do local a = f('{n}') end ")));
        for (sources, answer) in [(&reads[..], true), (&others[..], false)] {
            for source in sources {
                assert_eq!(only_reads(source), answer, "{source}");
                let nested = format!("local u = function() end return function() u() {source} end");
                assert_eq!(only_reads(&nested), answer, "{nested}");
                assert!(answer || !only_reads(&format!("{filler}{source}")), "{source}");
            }
        }
    }
}
