INSERT INTO products VALUES (1, '西湖龙井', 12800), (2, '宜兴紫砂壶', 36000), (3, '桂花糕', 1500);
