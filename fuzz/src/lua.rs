//! Runs a target's script on an input. A failed `assert` in the script is a finding.

use std::cell::RefCell;

use crate::Server;

/// Whether two values are equal, tables by their contents and numbers within `tolerance`.
const SAME: &str = "
    local function same(a, b, tolerance)
        if type(a) == 'number' and type(b) == 'number' then
            return a == b or a ~= a and b ~= b or math.abs(a - b) <= math.abs(a) * tolerance
        end
        if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
        for key, value in pairs(a) do
            if not same(value, b[key], tolerance) then return false end
        end
        for key in pairs(b) do
            if a[key] == nil then return false end
        end
        return true
    end";

thread_local! {
    static SERVER: RefCell<Server> = RefCell::default();
}

/// The script may use `same`. What it returns must become a whole reply.
pub fn check(script: &str, arguments: &[&[u8]]) {
    let script = [SAME, script].join("\n");
    let request = [&[b"EVAL", script.as_bytes(), b"0"], arguments].concat();
    let [reply] = SERVER.with_borrow_mut(|server| server.run(&request)).try_into().unwrap();
    // A script may return a table that stands for an error, but a raised one names its script.
    let was_raised = reply.is_error() && format!("{reply:?}").contains(", on @user_script:");
    assert!(!was_raised, "{reply:?}");
}
