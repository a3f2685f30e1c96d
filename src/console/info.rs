//! Reading INFO's text. Both the page and the metrics take their figures from it, so they cannot
//! differ from what redis-cli shows.

pub struct Info<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Info<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.lines().filter_map(|line| line.split_once(':')).collect())
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|field| field.0 == name).map(|field| field.1)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        match self.get(name)? {
            "ok" | "up" => Some(1.0),
            "err" | "down" | "fail" => Some(0.0),
            text => text.parse().ok(),
        }
    }

    /// The fields that are lists, as `db0:keys=1,expires=0` is, by the rest of their names.
    pub fn lists(&self, prefix: &str) -> Vec<(&'a str, Info<'a>)> {
        let list =
            |text: &'a str| Info(text.split(',').filter_map(|part| part.split_once('=')).collect());
        let lists = self.0.iter().filter(|(_, value)| value.contains('='));
        lists.filter_map(|&(name, value)| Some((name.strip_prefix(prefix)?, list(value)))).collect()
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().copied()
    }
}
