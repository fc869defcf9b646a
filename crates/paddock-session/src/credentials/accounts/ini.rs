//! AWS's form of INI, in which a line that is indented further belongs to the setting above it.

pub struct Section {
    /// What stands between the brackets.
    pub title: String,
    pub settings: Vec<Setting>,
}

pub struct Setting {
    /// In lower case.
    pub name: String,
    pub value: String,
    pub nested: Vec<Setting>,
}

impl Section {
    pub fn get(&self, name: &str) -> Option<&str> {
        let setting = self.settings.iter().rfind(|setting| setting.name == name)?;
        Some(setting.value.as_str()).filter(|value| !value.is_empty())
    }
}

/// `None` if a line is neither a title, a setting nor a comment.
pub fn parse(text: &str) -> Option<Vec<Section>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut indent_above = None;
    for line in text.lines() {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some((title, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            sections.push(Section { title: title.trim().into(), settings: Vec::new() });
            indent_above = None;
            continue;
        }
        let (name, value) = content.split_once('=')?;
        let setting = Setting {
            name: name.trim().to_lowercase(),
            value: value.trim().into(),
            nested: Vec::new(),
        };
        let settings = &mut sections.last_mut()?.settings;
        match settings.last_mut() {
            Some(above) if above.value.is_empty() && indent_above < Some(indent) => {
                above.nested.push(setting)
            }
            _ => {
                settings.push(setting);
                indent_above = Some(indent);
            }
        }
    }
    Some(sections)
}
