//! A line of the log, in Redis's form or one of Valkey's, so that their log parsers read it.

use chrono::{DateTime, Local, Utc};

use crate::config::{Config, LogFormat, LogLevel, TimestampFormat};

const LONGEST_MESSAGE: usize = 4096;

#[derive(Clone, Copy)]
pub struct Style {
    format: LogFormat,
    timestamp: TimestampFormat,
    is_replica: bool,
}

impl Style {
    pub const DEFAULT: Self =
        Self { format: LogFormat::Legacy, timestamp: TimestampFormat::Legacy, is_replica: false };

    pub fn of(config: &Config) -> Self {
        Self {
            format: config.log_format,
            timestamp: config.log_timestamp_format,
            is_replica: config.replicaof.is_some(),
        }
    }
}

pub struct Record {
    pub level: LogLevel,
    pub style: Style,
    time: DateTime<Utc>,
    message: Box<str>,
}

impl Record {
    pub fn new(level: LogLevel, style: Style, mut message: String) -> Self {
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message += "...";
        }
        Self { level, style, time: Utc::now(), message: message.into() }
    }

    /// The memory that it holds.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.message.len()
    }

    /// The message, with nothing in it that could end a line or steer a terminal, nor, if it
    /// `is_quoted`, end a JSON string.
    pub fn message(&self, is_quoted: bool) -> String {
        let mut text = String::with_capacity(self.message.len());
        for character in self.message.chars() {
            match character {
                '\n' => text += "\\n",
                '"' | '\\' if is_quoted => text.extend(['\\', character]),
                '\0'..' ' | '\u{7f}'..'\u{a0}' | '\u{2028}' | '\u{2029}' => {
                    text += &format!("\\u{:04x}", u32::from(character));
                }
                _ => text.push(character),
            }
        }
        text
    }

    pub fn line(&self, pid: u32) -> String {
        let Style { format, timestamp, is_replica } = self.style;
        let (role, letter) = if is_replica { ("replica", 'S') } else { ("primary", 'M') };
        let local = self.time.with_timezone(&Local);
        let time = match timestamp {
            TimestampFormat::Legacy => local.format("%d %b %Y %H:%M:%S%.3f").to_string(),
            TimestampFormat::Iso8601 => local.format("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string(),
            TimestampFormat::Milliseconds => self.time.timestamp_millis().to_string(),
        };
        let (level, mark) = match self.level {
            LogLevel::Debug => ("debug", '.'),
            LogLevel::Verbose => ("info", '-'),
            LogLevel::Notice => ("notice", '*'),
            LogLevel::Warning | LogLevel::Nothing => ("warning", '#'),
        };
        let message = self.message(format != LogFormat::Legacy);
        match format {
            LogFormat::Legacy => format!("{pid}:{letter} {time} {mark} {message}\n"),
            LogFormat::Logfmt => format!(
                "pid={pid} role={role} timestamp=\"{time}\" level={level} message=\"{message}\"\n"
            ),
            LogFormat::Json => format!(
                "{{\"pid\":{pid},\"role\":\"{role}\",\"timestamp\":\"{time}\",\
                 \"level\":\"{level}\",\"message\":\"{message}\"}}\n"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(format: LogFormat, message: &str) -> String {
        let style = Style { format, timestamp: TimestampFormat::Milliseconds, is_replica: false };
        let record = Record::new(LogLevel::Notice, style, message.into());
        Record { time: DateTime::from_timestamp_millis(1234).unwrap(), ..record }.line(7)
    }

    #[test]
    fn no_message_leaves_its_line_or_its_quotes() {
        let lines = [LogFormat::Legacy, LogFormat::Logfmt, LogFormat::Json]
            .map(|format| line(format, "é\r\n\"\\\x1b\u{2028}"));
        let expected = r#"7:M 1234 * é\u000d\n"\\u001b\u2028
pid=7 role=primary timestamp="1234" level=notice message="é\u000d\n\"\\\u001b\u2028"
{"pid":7,"role":"primary","timestamp":"1234","level":"notice","message":"é\u000d\n\"\\\u001b\u2028"}
"#;
        assert_eq!(lines.concat(), expected);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let expected = format!("7:M 1234 * {}...\n", "€".repeat(LONGEST_MESSAGE / 3));
        assert_eq!(line(LogFormat::Legacy, &"€".repeat(5000)), expected);
    }
}
